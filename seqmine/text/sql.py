"""Names in SQL, as DuckDB, SQLite and PostgreSQL all quote them."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
