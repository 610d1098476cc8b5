package limits

import "time"

const (
	// RegexBytes bounds the text of a regular expression.
	RegexBytes = 64 << 10
	// RegexDepth bounds the nesting of a regular expression's groups and classes.
	RegexDepth = 100
	// RegexTime bounds the search of one value with a regular expression.
	RegexTime = time.Second
	// TimePatternBytes bounds the text of a date-time pattern.
	TimePatternBytes = 1000
)
