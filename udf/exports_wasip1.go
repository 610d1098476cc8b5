package udf

import "unsafe"

// The host writes into request, and reads response, between calls.
var request, response []byte

func address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

func place(b []byte) uint64 { return address(b)<<32 | uint64(len(b)) }

//go:wasmexport sluice_v1_describe
func describe() uint64 { return place(description) }

//go:wasmexport sluice_v1_buffer
func buffer(size uint32) uint32 {
	request = make([]byte, size)
	return uint32(address(request))
}

var unread reader

//go:wasmexport sluice_v1_call
func call(function, rows uint32) uint64 {
	unread = request
	response = exported[function].run(response, &unread, int(rows))
	return place(response)
}
