// Package processinglog writes the records that queries skip or fail on to a topic, in ksqlDB's format.
// It is best effort: the writes are outside any transaction, and limited in rate.
package processinglog

import (
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// Each task and push query logs at this rate. Tasks count what they do not log.
	loggedPerSecond = 100
	loggedBurst     = 1000
)

// NewLimiter returns the limit on what one task or push query logs.
func NewLimiter() *rate.Limiter { return rate.NewLimiter(loggedPerSecond, loggedBurst) }

// Log is a worker's writer of the processing log. It is safe to share.
type Log struct {
	client *kafka.AuxClient
	topic  string
	logger *slog.Logger
	// failures keeps a broken processing log from flooding the worker's own.
	failures rate.Sometimes
}

// New returns a log that tells logger when it cannot write to its topic.
func New(client *kafka.AuxClient, topic string, logger *slog.Logger) *Log {
	return &Log{client: client, topic: topic, logger: logger, failures: rate.Sometimes{Interval: time.Minute}}
}

// logEntry is a record of the processing log: ksqlDB's fields, and then where the record came from.
type logEntry struct {
	Logger  string     `json:"logger"`
	Level   string     `json:"level"`
	Time    int64      `json:"time"`
	Message logMessage `json:"message"`

	Query  string          `json:"query"`
	Reason rowerror.Reason `json:"reason"`
	Source logSource       `json:"source"`
}

// logMessage has one of its errors set, which Type names by ksqlDB's number.
type logMessage struct {
	Type            int       `json:"type"`
	Deserialization *logError `json:"deserializationError"`
	Processing      *logError `json:"recordProcessingError"`
	Production      *logError `json:"productionError"`
}

type logError struct {
	Target  string `json:"target,omitempty"`
	Message string `json:"errorMessage"`
	Topic   string `json:"topic,omitempty"`
}

type logSource struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Write logs a record without waiting, and returns what it has logged.
func (l *Log) Write(query *pb.Query, reason rowerror.Reason, meta vector.Meta, err error) *pb.RecordError {
	entry := logEntry{
		Logger: "processing." + query.Id, Level: "ERROR", Time: time.Now().UnixMilli(), Query: query.Id, Reason: reason,
		Source: logSource{task.ScannedTopic(query.Plan, meta.Scan), meta.Partition, meta.Offset},
	}
	detail := &logError{Message: string(reason)}
	if err != nil {
		detail.Message = rowerror.Text(err)
	}
	switch reason {
	case rowerror.Undecodable:
		detail.Target, detail.Topic = "value", entry.Source.Topic
		if errors.As(err, new(*task.KeyError)) {
			detail.Target = "key"
		}
		entry.Message = logMessage{Type: 0, Deserialization: detail}
	case rowerror.Unwritable:
		entry.Message = logMessage{Type: 2, Production: detail}
	default:
		entry.Message = logMessage{Type: 1, Processing: detail}
	}
	// Strings and numbers always marshal.
	value, _ := json.Marshal(entry)
	l.client.Log(l.topic, value, func(err error) {
		l.failures.Do(func() {
			l.logger.Warn("cannot write to the processing log", "topic", l.topic, "error", err)
		})
	})
	return &pb.RecordError{
		Reason: string(reason), Message: detail.Message, Time: entry.Time,
		Topic: entry.Source.Topic, Partition: meta.Partition, Offset: meta.Offset,
	}
}
