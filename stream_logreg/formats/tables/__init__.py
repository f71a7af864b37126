"""CSV and its kin: the leading rows give a table's `layout` and its `marks`, which set up the `scanner`."""
