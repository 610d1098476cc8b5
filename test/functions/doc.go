// Package functions tests users' functions, with modules that it builds from Go. Where SLUICE_TEST_RUST
// names a directory with the same modules built from Rust, as make test-rust does, it tests those too.
package functions
