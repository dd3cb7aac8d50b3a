"""`--join`: further tables, such as orders and customers, whose columns are added to each row."""
