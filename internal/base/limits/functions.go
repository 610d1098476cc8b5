package limits

import "time"

const (
	// RegexBytes bounds the text of a regular expression.
	RegexBytes = 64 << 10
	// RegexDepth bounds the nesting of a regular expression's groups and classes.
	RegexDepth = 100
	// RegexTime bounds the search of one value with a regular expression.
	RegexTime = time.Second
	// ExpressionRegexTime bounds all the searches of one expression for one row, those in lambdas included.
	ExpressionRegexTime = 2 * RegexTime
	// ExpressionBytes bounds all the values that one expression builds for one row, those in lambdas included.
	ExpressionBytes = 128 << 20
	// TimePatternBytes bounds the text of a date-time pattern.
	TimePatternBytes = 1000
)
