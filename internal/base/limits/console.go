package limits

const (
	// ConsolePullRows bounds the rows of a pull query that the web console shows.
	ConsolePullRows = 1000
	// ConsoleValueBytes bounds the text that it shows of one value.
	ConsoleValueBytes = 4 << 10
)
