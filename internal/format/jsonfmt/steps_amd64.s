#include "go_asm.h"
#include "textflag.h"

DATA lanes<>+0(SB)/4, $0x20202020  // spaces
DATA lanes<>+4(SB)/4, $0x22222222  // quotes
DATA lanes<>+8(SB)/4, $0x5c5c5c5c  // backslashes
DATA lanes<>+12(SB)/4, $0x50505050 // added to a digit, gives one of the ten lowest signed bytes
DATA lanes<>+16(SB)/4, $0x89898989 // the highest of those
DATA lanes<>+20(SB)/4, $0x30303030 // zeros
DATA lanes<>+24(SB)/4, $0x010a010a // the weights of two digits,
DATA lanes<>+28(SB)/4, $0x00010064 // of two pairs
DATA lanes<>+32(SB)/4, $0x00012710 // and of two fours
GLOBL lanes<>(SB), RODATA|NOPTR, $36

// The 16 bytes from n on are a shuffle that moves n digits to the end of a vector, with zeros before them.
DATA align<>+0(SB)/8, $0x8080808080808080
DATA align<>+8(SB)/8, $0x8080808080808080
DATA align<>+16(SB)/8, $0x0706050403020100
DATA align<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL align<>(SB), RODATA|NOPTR, $32

#define INPUT    SI
#define LENGTH   BX
#define AT       AX  // where the step starts
#define START    CX  // where its value starts
#define FINISH   R12 // where that ends
#define PLACE    R8
#define STEP     R9
#define CHOICE   R10
#define VALUE    DI  // the next of values to fill
#define FULL     R11 // the end of values

#define HEX_DIGIT(n) \
	MOVBLZX n(INPUT)(FINISH*1), DX \
	CMPB    (R13)(DX*1), $0        \
	JLT     stop

// func followAVX2(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int)
TEXT ·followAVX2(SB), NOSPLIT, $0-96
	MOVQ   data_base+0(FP), INPUT
	MOVQ   data_len+8(FP), LENGTH
	MOVQ   i+24(FP), AT
	MOVQ   from+32(FP), PLACE
	MOVQ   values_base+40(FP), VALUE
	MOVQ   values_len+48(FP), FULL
	IMUL3Q $value__size, FULL, FULL
	ADDQ   VALUE, FULL
	MOVQ   $0, taken+88(FP)

	VPBROADCASTD lanes<>+0(SB), Y4
	VPBROADCASTD lanes<>+4(SB), Y5
	VPBROADCASTD lanes<>+8(SB), Y6
	VPBROADCASTD lanes<>+12(SB), Y7
	VPBROADCASTD lanes<>+16(SB), Y8
	VPBROADCASTD lanes<>+20(SB), X9
	VPBROADCASTD lanes<>+24(SB), X10
	VPBROADCASTD lanes<>+28(SB), X11
	VPBROADCASTD lanes<>+32(SB), X12

place:
	VMOVDQU (INPUT)(AT*1), Y0
	XORL    CHOICE, CHOICE

choice:
	MOVQ      place_next(PLACE)(CHOICE*8), STEP
	INCL      CHOICE
	TESTQ     STEP, STEP
	JZ        unpredicted
	VPCMPEQB  step_text(STEP), Y0, Y1
	VPMOVMSKB Y1, DX
	ANDNL     step_mask(STEP), DX, DX
	JNZ       choice
	MOVQ      step_length(STEP), START
	CMPQ      START, $32
	JGT       secondHalf

matched:
	ADDQ    AT, START
	CMPB    step_role(STEP), $const_roleLeave
	JCC     closing
	CMPQ    START, LENGTH
	JGE     choice
	MOVBLZX (INPUT)(START*1), DX
	CMPL    DX, $'"'
	JEQ     string
	CMPL    DX, $'9'
	JGT     notNumber
	CMPL    DX, $' '
	JLE     choice

	// R14 is 1 for a minus sign, DX marks the other bytes that are no digits, and R13 counts the digits before the point.
	XORL      R14, R14
	CMPL      DX, $'-'
	SETEQ     R14
	VPADDB    (INPUT)(START*1), Y7, Y1
	VPCMPGTB  Y8, Y1, Y1
	VPMOVMSKB Y1, DX
	ANDNL     DX, R14, DX
	TZCNTL    DX, FINISH
	MOVL      FINISH, R13
	SUBL      R14, R13
	JZ        stop
	LEAQ      (INPUT)(START*1), CHOICE
	CMPB      (CHOICE)(R14*1), $'0'
	JEQ       zero

digits:
	CMPB   (CHOICE)(FINISH*1), $'.'
	JNE    numberEnd
	BLSRL  DX, DX
	LEAL   1(FINISH), R13
	TZCNTL DX, FINISH
	CMPL   FINISH, R13
	JEQ    stop
	MOVL   $const_numberBytes, R13 // too many for an integer

numberEnd:
	CMPL    FINISH, $const_numberBytes
	JGE     stop
	MOVBLZX (CHOICE)(FINISH*1), DX
	ORL     $0x20, DX
	CMPL    DX, $'e'
	JEQ     stop
	ADDQ    START, FINISH
	CMPB    step_role(STEP), $const_rolePass
	JEQ     passed
	CMPL    R13, $const_integerDigits
	JGT     other
	CMPQ    VALUE, FULL
	JEQ     stop

	// Three multiplications sum neighbouring digits, then pairs, then fours. That leaves two numbers of eight digits.
	VMOVDQU    (CHOICE)(R14*1), X1
	VPSUBB     X9, X1, X1
	LEAQ       align<>(SB), DX
	VPSHUFB    (DX)(R13*1), X1, X1
	VPMADDUBSW X10, X1, X1
	VPMADDWD   X11, X1, X1
	VPACKUSDW  X1, X1, X1
	VPMADDWD   X12, X1, X1
	VMOVQ      X1, DX
	MOVL       DX, R13
	SHRQ       $32, DX
	IMUL3Q     $100000000, R13, R13
	ADDQ       R13, DX
	NEGQ       R14
	XORQ       R14, DX
	SUBQ       R14, DX
	MOVQ       DX, value_integer(VALUE)
	MOVL       $const_formInteger, DX
	JMP        take

string:
	LEAQ 1(START), FINISH
	MOVL $const_formPlain, R14

	// The comparison with a space is signed, so it also finds the bytes that are not ASCII.
run:
	VMOVDQU   (INPUT)(FINISH*1), Y2
	VPCMPGTB  Y2, Y4, Y1
	VPCMPEQB  Y2, Y5, Y3
	VPCMPEQB  Y2, Y6, Y2
	VPOR      Y3, Y1, Y1
	VPOR      Y2, Y1, Y1
	VPMOVMSKB Y1, DX
	TESTL     DX, DX
	JNZ       runEnd
	ADDQ      $32, FINISH

nextRun:
	CMPQ FINISH, LENGTH
	JLT  run
	JMP  stop

runEnd:
	TZCNTL DX, DX
	LEAQ   1(FINISH)(DX*1), FINISH
	CMPB   -1(INPUT)(FINISH*1), $'"'
	JNE    notPlain
	MOVL   R14, DX

	// DX is the form.
scalar:
	CMPB step_role(STEP), $const_rolePass
	JEQ  passed
	CMPQ VALUE, FULL
	JEQ  stop

take:
	CMPQ FINISH, LENGTH
	JGE  stop
	MOVQ step_exact(STEP), R13 // and folded
	MOVQ R13, value_exact(VALUE)
	MOVL START, value_start(VALUE)
	MOVL FINISH, value_end(VALUE)
	MOVB DX, value_form(VALUE)
	ADDQ $value__size, VALUE
	INCQ taken+88(FP)

passed:
	MOVQ FINISH, AT
	CMPQ FINISH, LENGTH
	JGE  stop
	MOVQ step_to(STEP), PLACE
	JMP  place

notPlain:
	CMPQ    FINISH, LENGTH
	JGE     stop
	MOVBLSX -1(INPUT)(FINISH*1), DX
	TESTL   DX, DX
	JMI     notASCII
	CMPL    DX, $'\\'
	JNE     stop
	MOVL    $const_formEscaped, DX
	CMPL    R14, DX
	CMOVLLT DX, R14
	MOVBLZX (INPUT)(FINISH*1), DX
	INCQ    FINISH
	LEAQ    ·unescaped(SB), R13
	CMPB    (R13)(DX*1), $0
	JNE     nextRun
	CMPL    DX, $'u'
	JNE     stop
	LEAQ    ·hexValues(SB), R13
	HEX_DIGIT(0)
	HEX_DIGIT(1)
	HEX_DIGIT(2)
	HEX_DIGIT(3)
	ADDQ    $4, FINISH
	JMP     nextRun

notASCII:
	MOVL      $const_formNotASCII, R14
	VMOVDQU   (INPUT)(FINISH*1), Y2
	VPMOVMSKB Y2, DX
	NOTL      DX
	TZCNTL    DX, DX
	ADDQ      DX, FINISH
	JMP       nextRun

zero:
	CMPL R13, $1
	JEQ  digits
	JMP  stop

notNumber:
	CMPL DX, $']'
	JEQ  choice
	ORL  $0x20, DX
	CMPL DX, $'{' // or [
	JEQ  nested
	MOVL (INPUT)(START*1), DX
	LEAQ 4(START), FINISH
	CMPL DX, $0x6c6c756e // null
	JEQ  other
	CMPL DX, $0x65757274 // true
	JEQ  other
	CMPL DX, $0x736c6166 // fals
	JNE  stop
	CMPB (INPUT)(FINISH*1), $'e'
	JNE  stop
	INCQ FINISH

other:
	MOVL $const_formOther, DX
	JMP  scalar

nested:
	MOVQ  step_to(STEP), DX
	MOVQ  place_inside(DX), DX
	TESTQ DX, DX
	JZ    stop
	MOVQ  DX, PLACE
	MOVQ  START, AT
	JMP   place

secondHalf:
	VMOVDQU   32(INPUT)(AT*1), Y1
	VPCMPEQB  step_text+32(STEP), Y1, Y1
	VPMOVMSKB Y1, DX
	ANDNL     step_mask+4(STEP), DX, DX
	JZ        matched
	JMP       choice

closing:
	CMPQ START, LENGTH
	JGT  choice
	CMPB step_role(STEP), $const_roleEnd
	JEQ  stop
	MOVQ step_to(STEP), PLACE
	MOVQ START, AT
	JMP  place

unpredicted:
	MOVQ AT, START

stop:
	MOVQ START, next+64(FP)
	MOVQ STEP, last+72(FP)
	MOVQ PLACE, reached+80(FP)
	VZEROUPPER
	RET
