package testcase

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Record is a record as a case writes it. Key and Value stand for bytes in the topic's formats.
type Record struct {
	Topic     string          `json:"topic,omitempty"`
	Key       json.RawMessage `json:"key"`
	Value     json.RawMessage `json:"value"`
	Timestamp *int64          `json:"timestamp,omitempty"`
	Window    *Window         `json:"window,omitempty"`
	Headers   []Header        `json:"headers,omitempty"`
}

// Window is the suffix of a windowed key.
type Window struct {
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	Type  string `json:"type"` // "time" or "session"
}

// Header is one of a record's headers.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Encode returns the bytes that the record stands for.
func (r *Record) Encode(ctx context.Context, reg registry.Client, layout *pb.Topic) (encoded record.Record, err error) {
	if encoded.Key, err = fixture.EncodeValue(ctx, reg, layout.Key, r.Key); err != nil {
		return encoded, fmt.Errorf("key: %w", err)
	}
	if encoded.Value, err = fixture.EncodeValue(ctx, reg, layout.Value, r.Value); err != nil {
		return encoded, fmt.Errorf("value: %w", err)
	}
	if r.Window != nil && encoded.Key != nil {
		window := &pb.Window{Kind: pb.WindowKind_WINDOW_KIND_TUMBLING}
		if strings.EqualFold(r.Window.Type, "session") {
			window.Kind = pb.WindowKind_WINDOW_KIND_SESSION
		}
		encoded.Key = format.AppendWindow(encoded.Key, window, r.Window.Start, r.Window.End)
	}
	if r.Timestamp != nil {
		encoded.Time = *r.Timestamp
	}
	encoded.Headers = r.packedHeaders()
	return encoded, nil
}

func (r *Record) packedHeaders() vector.Headers {
	var packed []byte
	for _, header := range r.Headers {
		packed = vector.AppendHeader(packed, header.Key, header.Value)
	}
	return vector.Headers(packed)
}

// DecodeRecord reads written bytes back through the writer's schemas. Like is the record that is expected.
func DecodeRecord(ctx context.Context, reg registry.Client, layout *pb.Topic, written record.Record, like Record) (r Record, err error) {
	r.Timestamp = &written.Time
	if layout.Window != nil && written.Key != nil {
		r.Window = &Window{Type: "time"}
		if layout.Window.Kind == pb.WindowKind_WINDOW_KIND_SESSION {
			r.Window.Type = "session"
		}
		if written.Key, r.Window.Start, r.Window.End, err = format.SplitWindow(written.Key, layout.Window); err != nil {
			return r, err
		}
	}
	for key, value := range written.Headers.All() {
		r.Headers = append(r.Headers, Header{key, value})
	}
	if r.Key, err = decodePart(ctx, reg, layout.Key, written.Key, like.Key); err != nil {
		return r, fmt.Errorf("key: %w", err)
	}
	if r.Value, err = decodePart(ctx, reg, layout.Value, written.Value, like.Value); err != nil {
		return r, fmt.Errorf("value: %w", err)
	}
	return r, nil
}

func decodePart(ctx context.Context, reg registry.Client, serde *pb.Serde, data []byte, expected json.RawMessage) (json.RawMessage, error) {
	like, err := fixture.ParseTree(expected)
	if err != nil {
		return nil, err
	}
	tree, err := fixture.DecodeValue(ctx, reg, serde, data, like)
	if err != nil {
		return nil, err
	}
	return json.Marshal(spellNonFinite(tree))
}

// spellNonFinite replaces the doubles that JSON lacks by the strings that cases write for them.
func spellNonFinite(tree any) any {
	switch node := tree.(type) {
	case float64:
		if math.IsNaN(node) || math.IsInf(node, 0) {
			return string(sqlvalue.AppendDouble(nil, node))
		}
	case []any:
		for i, element := range node {
			node[i] = spellNonFinite(element)
		}
	case map[string]any:
		for name, member := range node {
			node[name] = spellNonFinite(member)
		}
	}
	return tree
}
