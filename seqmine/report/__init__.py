"""Pages, charts and workbooks."""
