package rest

import (
	"net/http"

	"github.com/go-faster/jx"
)

// reply is a body that is written as it comes, one element a line: bare, or inside a JSON array.
type reply struct {
	jx.Writer
	w       http.ResponseWriter
	control *http.ResponseController
	array   bool
	// open says that the last element has not been followed by its separator.
	open bool
}

func startReply(w http.ResponseWriter, media string) *reply {
	w.Header().Set("Content-Type", media)
	r := &reply{w: w, control: http.NewResponseController(w), array: media != mediaDelimited && media != mediaText}
	if r.array {
		r.ArrStart()
	}
	return r
}

// next comes before each element.
func (r *reply) next() {
	r.endLine()
	r.open = true
}

// endLine ends the line. In an array it writes a comma, so another element must follow.
func (r *reply) endLine() {
	if r.open && r.array {
		r.RawStr(",\n")
	} else if r.open {
		r.RawStr("\n")
	}
	r.open = false
}

func (r *reply) element(value any) {
	r.next()
	r.Raw(marshal(value))
}

// write passes the elements so far to the HTTP server, which may hold a few kilobytes back.
func (r *reply) write() error {
	if !r.array {
		r.endLine()
	}
	_, err := r.w.Write(r.Buf)
	r.Buf = r.Buf[:0]
	return err
}

// flush sends the elements so far to the client.
func (r *reply) flush() error {
	if err := r.write(); err != nil {
		return err
	}
	return r.control.Flush()
}

func (r *reply) end() {
	if r.array {
		r.ArrEnd()
	}
	_ = r.write()
}
