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
	// ModuleBytes bounds one WebAssembly module, and AllModulesBytes those of a cluster, which a backup must hold.
	ModuleBytes     = 16 << 20
	AllModulesBytes = 128 << 20
	// ModuleMemoryBytes bounds the memory of one instance of a module, and ModuleTableEntries its tables.
	ModuleMemoryBytes  = 128 << 20
	ModuleTableEntries = 1_000_000
	// ModuleLocals bounds the local variables of one function in a module, as browsers do.
	ModuleLocals = 50_000
	// ModuleInstancesPerCore bounds the calls of one module that a process runs at once, and so their memory.
	ModuleInstancesPerCore = 4
	// FunctionTime bounds one call of a WebAssembly function.
	FunctionTime = time.Second
	// FunctionStateBytes bounds one group's state in a WebAssembly aggregate, which each row reads and writes whole.
	FunctionStateBytes = 1 << 20
	// FunctionOverruns rows close together that meet a limit of a WebAssembly function stop their query.
	FunctionOverruns = 5
	// JSONTextDepth bounds the nesting of the text that a JSON function reads.
	JSONTextDepth = 10_000
	// TimePatternBytes bounds the text of a date-time pattern.
	TimePatternBytes = 1000
)
