"""Objects as files for a GIS, a spreadsheet or Google Earth."""
