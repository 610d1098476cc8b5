package limits

const (
	// ScriptDepth bounds the scripts that run one another with RUN SCRIPT.
	ScriptDepth = 32
	// LoadRowBytes bounds the text of one row in a file for sluice load.
	LoadRowBytes = 16 << 20
)
