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
	// FunctionParameters bounds the parameters of a user's function.
	FunctionParameters = 100
	// FunctionDepth bounds the SQL functions that call one another.
	FunctionDepth = 32
	// InlinedTerms bounds the operators and operands that the bodies of SQL functions add to one statement.
	InlinedTerms = 100_000
	// TimePatternBytes bounds the text of a date-time pattern.
	TimePatternBytes = 1000
)
