"""Users' CSV files and workbooks."""
