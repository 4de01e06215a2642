# One real thing, however many tracks and passes saw it. What is not known is NaN.

uint64 id        # the same for the whole flight, through restarts; not a track's id
string class_id  # the class name
float32 score    # 0 to 1, from all its sightings
uint32 sightings
builtin_interfaces/Time first_seen  # the images' stamps
builtin_interfaces/Time last_seen
# True if it was last seen before a reboot whose length this computer's clock cannot tell.
bool age_unknown

bool has_position
geometry_msgs/Point position    # m, in the frame that the ObjectArray's header names
float64[9] position_covariance  # m^2, row-major over x, y, z

bool has_geodetic
float64 latitude   # degrees north, WGS 84
float64 longitude  # degrees east, WGS 84
float64 altitude   # m above the WGS 84 ellipsoid

float32 sigma_m     # the standard deviation along the long axis of its error ellipse
float32 speed_mps   # 0 if it stands
float32 course_deg  # clockwise from north, if it moves
