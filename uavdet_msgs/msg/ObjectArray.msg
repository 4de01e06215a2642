# All the objects of a flight, or those that have changed since the previous update.

std_msgs/Header header  # the latest image's stamp, and the fixed frame that positions are in
string flight           # ids mean the same for as long as this does
Object[] objects
RemovedObject[] removed  # only in updates
