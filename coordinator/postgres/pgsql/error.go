// Package pgsql reads PostgreSQL's SQL: the tokens of any statement, and the tree of a SELECT, which
// is how clients ask about the catalog. It also has the errors of the protocol. It keeps no state.
package pgsql

import "fmt"

// Code is a SQLSTATE.
type Code string

// The codes, under PostgreSQL's names for them.
const (
	Success                  Code = "00000"
	Warning                  Code = "01000"
	ProtocolViolation        Code = "08P01"
	FeatureNotSupported      Code = "0A000"
	CardinalityViolation     Code = "21000"
	DataException            Code = "22000"
	DivisionByZero           Code = "22012"
	InvalidRegularExpression Code = "2201B"
	InvalidEncoding          Code = "22021"
	InvalidParameterValue    Code = "22023"
	InvalidText              Code = "22P02"
	InvalidBinary            Code = "22P03"
	ReadOnlyTransaction      Code = "25006"
	NoActiveTransaction      Code = "25P01"
	InvalidStatementName     Code = "26000"
	InvalidAuthorization     Code = "28000"
	InvalidPassword          Code = "28P01"
	InvalidCursorName        Code = "34000"
	InvalidSavepoint         Code = "3B001"
	SyntaxOrAccessRule       Code = "42000"
	InsufficientPrivilege    Code = "42501"
	SyntaxError              Code = "42601"
	AmbiguousColumn          Code = "42702"
	UndefinedColumn          Code = "42703"
	UndefinedObject          Code = "42704"
	DuplicateObject          Code = "42710"
	UndefinedFunction        Code = "42883"
	UndefinedTable           Code = "42P01"
	UndefinedParameter       Code = "42P02"
	DuplicateCursor          Code = "42P03"
	DuplicateStatement       Code = "42P05"
	DuplicateTable           Code = "42P07"
	TooManyConnections       Code = "53300"
	ConfigurationLimit       Code = "53400"
	ProgramLimitExceeded     Code = "54000"
	NotInPrerequisiteState   Code = "55000"
	CannotChangeSetting      Code = "55P02"
	OperatorIntervention     Code = "57000"
	QueryCanceled            Code = "57014"
	SystemError              Code = "58000"
	InternalError            Code = "XX000"
)

// Error is a failure as a client is told of it.
type Error struct {
	Code          Code
	Message, Hint string
	// Position counts the characters of the client's text from 1. It is 0 if the error has no place.
	Position int
}

// Errorf returns an error that has no place.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// At places the error at a token, and returns it.
func (e *Error) At(t Token) *Error {
	e.Position = t.Position
	return e
}

// Suggest says what to do instead, and returns the error.
func (e *Error) Suggest(hint string) *Error {
	e.Hint = hint
	return e
}

func (e *Error) Error() string { return e.Message }
