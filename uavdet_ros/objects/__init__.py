"""From sightings to one record for each real thing, and from those to files, pages and radios."""
