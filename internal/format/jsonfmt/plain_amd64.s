#include "textflag.h"

DATA special<>+0(SB)/8, $0x2020202020202020
DATA special<>+8(SB)/8, $0x2020202020202020
DATA special<>+16(SB)/8, $0x2222222222222222
DATA special<>+24(SB)/8, $0x2222222222222222
DATA special<>+32(SB)/8, $0x5c5c5c5c5c5c5c5c
DATA special<>+40(SB)/8, $0x5c5c5c5c5c5c5c5c
GLOBL special<>(SB), RODATA|NOPTR, $48

// UNUSUAL sets a bit of DX for each of the 16 bytes at an index that ends a run.
// The comparison with a space is signed, so it also finds the bytes that are not ASCII.
#define UNUSUAL(index) \
	MOVOU    (SI)(index*1), X0 \
	MOVO     X3, X1            \
	PCMPGTB  X0, X1            \
	MOVO     X4, X2            \
	PCMPEQB  X0, X2            \
	PCMPEQB  X5, X0            \
	POR      X2, X1            \
	POR      X1, X0            \
	PMOVMSKB X0, DX

// func plainRunSSE2(data []byte, i int) int
TEXT ·plainRunSSE2(SB), NOSPLIT, $0-40
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), BX
	MOVQ  i+24(FP), AX
	MOVOU special<>+0(SB), X3  // spaces
	MOVOU special<>+16(SB), X4 // quotes
	MOVOU special<>+32(SB), X5 // backslashes
	SUBQ  $16, BX              // where the last 16 bytes start

next:
	CMPQ  AX, BX
	JGT   tail
	UNUSUAL(AX)
	TESTL DX, DX
	JNZ   found
	ADDQ  $16, AX
	JMP   next

	// The last 16 bytes are read, and those before AX shifted out. Bit 16 stands for the end.
tail:
	UNUSUAL(BX)
	ORL  $0x10000, DX
	MOVQ AX, CX
	SUBQ BX, CX
	SHRL CX, DX

found:
	BSFL DX, DX
	ADDQ DX, AX
	MOVQ AX, ret+32(FP)
	RET
