// Package sluicev1 is the generated code of Sluice's public API, compiled plans,
// worker protocol and metastore. Run `make proto` after editing a .proto file.
package sluicev1
