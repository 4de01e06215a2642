"""`review.html`: one offline page on which a person confirms or rejects each object."""
