"""Every experiment of Angin and Neville (2008) and of Neville and Jensen (2005), rerun on the nearest public data."""
