package rest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"
)

const (
	mediaJSON      = "application/json"
	mediaV1        = "application/vnd.ksql.v1+json"
	mediaDelimited = "application/vnd.ksqlapi.delimited.v1"
	mediaProtobuf  = "application/vnd.ksql.v1+protobuf"
	mediaText      = "text/plain; charset=utf-8"

	// acceptBytes is far above any real Accept header, and keeps the sorting of its entries cheap.
	acceptBytes = 4096
)

// negotiate picks the offer that the client prefers, or the first if it states no preference.
func negotiate(r *http.Request, offers ...string) (string, error) {
	accept := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	if accept == "" {
		return offers[0], nil
	}
	if media := goautoneg.Negotiate(accept[:min(len(accept), acceptBytes)], offers); media != "" {
		return media, nil
	}
	return "", failf(codeNotAcceptable, "%s answers in %s", r.URL.Path, strings.Join(offers, " or "))
}

// marshal writes one of this package's own types on one line. Types such as ARRAY<INT> keep their brackets.
func marshal(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

func writeJSON(w http.ResponseWriter, status int, media string, value any) {
	w.Header().Set("Content-Type", media)
	w.WriteHeader(status)
	_, _ = w.Write(marshal(value))
}

// list makes sure that items is not written as null.
func list[T any](items []T) []T { return append([]T{}, items...) }

// orNull is written as null in place of an empty string.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// none is a list that ksqlDB fills and Sluice has nothing for.
type none [0]struct{}
