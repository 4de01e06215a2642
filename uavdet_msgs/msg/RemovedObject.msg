# An object that is no longer listed.

uint64 id
uint64 merged_into  # 0 if it has lost too much confidence instead, in which case it may return
