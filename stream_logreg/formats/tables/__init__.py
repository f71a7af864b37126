"""CSV and its kin: the `layout` and a `sample` of the leading rows set up the `scanner`."""
