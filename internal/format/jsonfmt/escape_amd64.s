#include "textflag.h"

DATA special<>+0(SB)/4, $0x20202020 // spaces
DATA special<>+4(SB)/4, $0x22222222 // quotes
DATA special<>+8(SB)/4, $0x5c5c5c5c // backslashes
GLOBL special<>(SB), RODATA|NOPTR, $12

// func putEscapedAVX2(dst *byte, text []byte) (read, written int)
TEXT ·putEscapedAVX2(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         text_base+8(FP), SI
	MOVQ         text_len+16(FP), BX
	XORL         AX, AX // counts what has been read. DI moves on by one for each escape.
	VPBROADCASTD special<>+0(SB), Y4
	VPBROADCASTD special<>+4(SB), Y5
	VPBROADCASTD special<>+8(SB), Y6

	// The comparison with a space is signed, so it also finds the bytes that are not ASCII.
run:
	VMOVDQU   (SI)(AX*1), Y2
	VMOVDQU   Y2, (DI)(AX*1)
	VPCMPGTB  Y2, Y4, Y1
	VPCMPEQB  Y2, Y5, Y3
	VPCMPEQB  Y2, Y6, Y2
	VPOR      Y3, Y1, Y1
	VPOR      Y2, Y1, Y1
	VPMOVMSKB Y1, DX
	TZCNTL    DX, DX
	LEAQ      (AX)(DX*1), CX
	CMPQ      CX, BX
	JGE       all
	ADDQ      $32, AX
	CMPL      DX, $32
	JEQ       run
	MOVQ      CX, AX
	MOVBLSX   (SI)(AX*1), DX
	CMPL      DX, $' '
	JLT       done
	MOVB      $'\\', (DI)(AX*1)
	INCQ      DI
	MOVB      DX, (DI)(AX*1)
	INCQ      AX
	JMP       run

all:
	MOVQ BX, AX

done:
	MOVQ AX, read+32(FP)
	ADDQ AX, DI
	SUBQ dst+0(FP), DI
	MOVQ DI, written+40(FP)
	VZEROUPPER
	RET
