# All that placed one image on the ground, but for a terrain file. Unknown numbers are NaN.

std_msgs/Header header  # the image's
string world_frame      # of all the positions below

geometry_msgs/Pose camera   # of the optical frame, when the image was taken
float64 position_sigma_m    # the errors that a slow pose adds
float64 attitude_sigma_deg

float64[2] size  # the image's width and height
float64[9] k     # these three as in sensor_msgs/CameraInfo, for that size
string distortion_model
float64[] d

geometry_msgs/Point take_off
geometry_msgs/Point measured_ground  # by a rangefinder
float64 measured_ground_sigma_m

geometry_msgs/Point fix_position  # the point whose latitude, longitude and altitude these are
float64 latitude
float64 longitude
float64 altitude  # m above the WGS 84 ellipsoid
float64 turn_rad  # from east to the world's x axis, anticlockwise
