package limits

import "time"

// DeleteMemory bounds how long, in its table's time, a delete outweighs earlier versions of the row that come from other partitions.
const DeleteMemory = 24 * time.Hour

// ReadWindowRetention is the least time after its end for which a query that reads a windowed table keeps a window.
const ReadWindowRetention = 7 * 24 * time.Hour
