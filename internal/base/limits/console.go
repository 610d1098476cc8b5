package limits

const (
	// ConsolePullRows bounds the rows of a pull query that the web console shows.
	ConsolePullRows = 1000
	// ConsoleResultBytes bounds the text of the rows that it keeps of one query.
	ConsoleResultBytes = 32 << 20
)
