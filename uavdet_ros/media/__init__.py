"""Images, video, streams and bags, in and out."""
