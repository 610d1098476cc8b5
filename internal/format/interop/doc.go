// Package interop tests the registry formats against Confluent's own Go serializers and
// deserializers, over HTTP. It is apart because those need cgo and several more libraries.
package interop
