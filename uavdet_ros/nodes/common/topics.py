"""Topic names, relative to the nodes' namespace, and the message types that travel as bytes."""

NAMESPACE = "uavdet"

DETECTIONS = "detections"
CANDIDATES = "candidates"
TRACKS = "tracks"
TARGETS = "targets"
MARKERS = "markers"
IMAGE_SIZE = "image_size"
LABEL_INFO = "label_info"
VISION_INFO = "vision_info"
ANNOTATED = "annotated/compressed"
PLAYED = "played"
DIAGNOSTICS = "/diagnostics"

RAW_IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
