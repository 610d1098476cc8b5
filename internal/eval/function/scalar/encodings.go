package scalar

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"math"
	"math/bits"
	"math/rand/v2"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javastring"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

func encodingFunctions() []fn.Function {
	const (
		names       = " The encodings are 'hex', 'utf8', 'ascii' and 'base64'."
		digestRules = " of a text's UTF-8 bytes, in lower-case hex; or that of bytes, as bytes."
		order       = " The order is 'BIG_ENDIAN' (the default) or 'LITTLE_ENDIAN'."
	)
	return []fn.Function{
		entry("CHR", "The character with a code point, or the text that `\\uXXXX` escapes spell. Anything else gives NULL.",
			fn.Sig("(code_point INT) STRING", fn.Append1(character)),
			fn.Sig("(escapes STRING) STRING", fn.Append1(unescape))),
		entry("ENCODE", "Converts text from one encoding to another."+names+" Hex comes out in lower case, and may go in as `0x1f` or `X'1f'`.",
			perSite("(text STRING, from STRING, to STRING) STRING", recode)),
		entry("TO_BYTES", "The bytes that a text encodes."+names, perSite("(text STRING, encoding STRING) BYTES", toBytes)),
		entry("FROM_BYTES", "The bytes as text."+names+" Hex comes out in upper case.", perSite("(data BYTES, encoding STRING) STRING", fromBytes)),
		entry("INT_FROM_BYTES", "The integer in exactly 4 bytes."+order,
			numberFromBytes("INT", 4, func(out *vector.Vector, row int, n uint64) { out.SetInt(row, int64(int32(n))) })),
		entry("BIGINT_FROM_BYTES", "The integer in exactly 8 bytes."+order,
			numberFromBytes("BIGINT", 8, func(out *vector.Vector, row int, n uint64) { out.SetInt(row, int64(n)) })),
		entry("DOUBLE_FROM_BYTES", "The IEEE 754 number in exactly 8 bytes."+order,
			numberFromBytes("DOUBLE", 8, func(out *vector.Vector, row int, n uint64) { out.SetFloat(row, math.Float64frombits(n)) })),
		entry("MD5", "The MD5 digest of the text's UTF-8 bytes, in lower-case hex.",
			fn.Sig("(text STRING) STRING", fn.Append1(func(dst, text []byte) ([]byte, error) {
				digest := md5.Sum(text)
				return hex.AppendEncode(dst, digest[:]), nil
			}))),
		entry("SHA1", "The SHA-1 digest"+digestRules, digest(sha1.New)...),
		entry("SHA256", "The SHA-256 digest"+digestRules, digest(sha256.New)...),
		entry("SHA512", "The SHA-512 digest"+digestRules, digest(sha512.New)...),
		volatile(entry("UUID", "A random UUID of version 4, or the given 16 bytes written as a UUID. Other lengths give NULL.",
			fn.Sig("() STRING", fn.AppendRows(randomUUID)),
			fn.Sig("(data BYTES) STRING", fn.Append1(appendUUID)))),
	}
}

func digest(newHash func() hash.Hash) []fn.Overload {
	kernel := func(encode func(dst, sum []byte) []byte) func() fn.Kernel {
		return func() fn.Kernel {
			h, sum := newHash(), []byte(nil)
			return fn.Append1(func(dst, data []byte) ([]byte, error) {
				h.Reset()
				h.Write(data)
				sum = h.Sum(sum[:0])
				return encode(dst, sum), nil
			})
		}
	}
	return []fn.Overload{
		perSite("(text STRING) STRING", kernel(hex.AppendEncode)),
		perSite("(data BYTES) BYTES", kernel(func(dst, sum []byte) []byte { return append(dst, sum...) })),
	}
}

func character(dst []byte, codePoint int64) ([]byte, error) {
	if !utf8.ValidRune(rune(codePoint)) {
		return nil, fn.ErrNull
	}
	return utf8.AppendRune(dst, rune(codePoint)), nil
}

func unescape(dst, escapes []byte) ([]byte, error) {
	// next returns -1 unless an escape follows.
	next := func() rune {
		var unit [2]byte
		if len(escapes) < 6 || escapes[0] != '\\' || escapes[1] != 'u' {
			return -1
		}
		if _, err := hex.Decode(unit[:], escapes[2:6]); err != nil {
			return -1
		}
		escapes = escapes[6:]
		return rune(binary.BigEndian.Uint16(unit[:]))
	}
	for len(escapes) > 0 || len(dst) == 0 {
		r := next()
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, next()); r == unicode.ReplacementChar {
				r = -1
			}
		}
		if r < 0 {
			return nil, fn.ErrNull
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}

// encoding is a way to write bytes as text.
type encoding struct {
	decode func(dst, text []byte) ([]byte, error)
	encode func(dst, data []byte) []byte
}

var (
	hexEncoding = &encoding{decodeHex, hex.AppendEncode}
	encodings   = map[string]*encoding{
		"hex":    hexEncoding,
		"base64": {decodeBase64, base64.StdEncoding.AppendEncode},
		"ascii":  {decodeASCII, encodeASCII},
		"utf8":   {func(dst, text []byte) ([]byte, error) { return append(dst, text...), nil }, encodeUTF8},
	}
	errSameEncoding = errors.New("the two encodings are the same")
)

func encodingNamed() func([]byte) (*encoding, error) {
	return keyword(encodings, expected("the encoding hex, utf8, ascii or base64"))
}

func decodeHex(dst, text []byte) (_ []byte, err error) {
	digits := text
	switch {
	case bytes.HasPrefix(text, []byte("0x")):
		if digits = text[2:]; len(digits)%2 == 1 {
			dst, err = hex.AppendDecode(dst, []byte{'0', digits[0]})
			digits = digits[1:]
		}
	case len(text) > 2 && text[0]|0x20 == 'x' && text[1] == '\'' && text[len(text)-1] == '\'':
		digits = text[2 : len(text)-1]
	}
	if err == nil {
		dst, err = hex.AppendDecode(dst, digits)
	}
	if err != nil {
		return nil, fmt.Errorf("%.64q is not pairs of hex digits", string(text))
	}
	return dst, nil
}

func decodeBase64(dst, text []byte) ([]byte, error) {
	dst, err := base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, fmt.Errorf("%.64q is not base64", string(text))
	}
	return dst, nil
}

// decodeASCII turns each character outside ASCII into a question mark.
func decodeASCII(dst, text []byte) ([]byte, error) {
	for _, b := range text {
		if b < utf8.RuneSelf {
			dst = append(dst, b)
		} else if utf8.RuneStart(b) {
			dst = append(dst, '?')
		}
	}
	return dst, nil
}

func encodeASCII(dst, data []byte) []byte {
	if javastring.IsASCII(data) {
		return append(dst, data...)
	}
	for _, b := range data {
		if b < utf8.RuneSelf {
			dst = append(dst, b)
		} else {
			dst = utf8.AppendRune(dst, unicode.ReplacementChar)
		}
	}
	return dst
}

func encodeUTF8(dst, data []byte) []byte { return append(dst, codec.ValidText(data)...) }

func recode() fn.Kernel {
	source, target := encodingNamed(), encodingNamed()
	var data []byte
	return fn.Append3(func(dst, text, fromName, toName []byte) (_ []byte, err error) {
		from, fromErr := source(fromName)
		to, toErr := target(toName)
		if err = cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		} else if from == to {
			return nil, errSameEncoding
		}
		data, err = from.decode(data[:0], text)
		return to.encode(dst, data), err
	})
}

func toBytes() fn.Kernel {
	named := encodingNamed()
	return fn.Append2(func(dst, text, name []byte) ([]byte, error) {
		e, err := named(name)
		if err != nil {
			return nil, err
		}
		return e.decode(dst, text)
	})
}

func fromBytes() fn.Kernel {
	named := encodingNamed()
	return fn.Append2(func(dst, data, name []byte) ([]byte, error) {
		switch e, err := named(name); {
		case err != nil:
			return nil, err
		case e != hexEncoding:
			return e.encode(dst, data), nil
		}
		for _, b := range data {
			dst = appendUpperHex(dst, b)
		}
		return dst, nil
	})
}

func appendUpperHex(dst []byte, b byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, digits[b>>4], digits[b&15])
}

var littleEndian = map[string]bool{"big_endian": false, "little_endian": true}

func numberFromBytes(typeName string, size int, set func(out *vector.Vector, row int, n uint64)) fn.Overload {
	return perSite("(data BYTES, order STRING?) "+typeName, func() fn.Kernel {
		isLittle, usual := keyword(littleEndian, expected("the order BIG_ENDIAN or LITTLE_ENDIAN")), []byte("big_endian")
		return fn.Rows(func(c *fn.Call, row int) error {
			data := c.Args[0].Texts[row]
			if len(data) != size {
				return fmt.Errorf("expected %d bytes, not %d", size, len(data))
			}
			var n uint64
			for _, b := range data {
				n = n<<8 | uint64(b)
			}
			little, err := isLittle(textOr(c, 1, row, usual))
			if little {
				n = bits.ReverseBytes64(n) >> (64 - 8*size)
			}
			set(c.Out, row, n)
			return err
		})
	})
}

// randomUUID draws on the runtime's generator, which is ChaCha8 seeded by the operating system.
func randomUUID(dst []byte, _ *fn.Call, _ int) ([]byte, error) {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xF000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	return appendUUID(dst, id[:])
}

func appendUUID(dst, id []byte) ([]byte, error) {
	if len(id) != 16 {
		return nil, fn.ErrNull
	}
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id), nil
}
