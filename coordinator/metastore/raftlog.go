package metastore

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// newRaftLogger passes Raft's errors to logger as warnings, and the rest as debug messages.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	l := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	l.RegisterSink(&raftSink{logger})
	return l
}

type raftSink struct{ logger *slog.Logger }

func (s *raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	mapped := slog.LevelDebug
	if level >= hclog.Error {
		mapped = slog.LevelWarn
	}
	if !s.logger.Enabled(context.Background(), mapped) {
		return
	}
	attributes := make([]any, len(args))
	for i, arg := range args {
		attributes[i] = fmt.Sprint(arg)
	}
	s.logger.Log(context.Background(), mapped, "raft: "+message, attributes...)
}
