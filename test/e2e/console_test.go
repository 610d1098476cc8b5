package e2e

import (
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func TestAPushQueryEndsWhenItsSourceIsDropped(t *testing.T) {
	s := newSandbox(t)
	rows, err := s.client.Query(t.Context(), "SELECT * FROM readings EMIT CHANGES")
	require.NoError(t, err)
	s.exec("DROP STREAM readings;")
	for _, err = range rows.All() {
	}
	require.Equal(t, codes.Aborted, status.Code(err))
	require.ErrorContains(t, err, "READINGS was dropped")
}

func TestTheConsoleBoundsTheTextOfAResult(t *testing.T) {
	const valueBytes = 512 << 10
	s := newSandbox(t)
	s.exec("CREATE STREAM texts (n INT, t STRING) WITH (KAFKA_TOPIC = 'texts', FORMAT = 'JSON', PARTITIONS = 1);")
	s.produce("texts", "", []byte(`{"n": 70, "t": "`+strings.Repeat("x", valueBytes)+`"}`))

	conn, _, err := websocket.Dial(t.Context(), s.ConsoleURL+"api/run", nil) //nolint:bodyclose // Dial closes it.
	require.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	require.NoError(t, wsjson.Write(t.Context(), conn, map[string]string{"sql": "SELECT t, EXPLODE(GENERATE_SERIES(1, n)) FROM texts;"}))
	rows, warnings := 0, ""
	for {
		var event struct {
			Next, End *struct{ Error string }
			Rows      []struct{}
			Warning   string
		}
		require.NoError(t, wsjson.Read(t.Context(), conn, &event))
		rows, warnings = rows+len(event.Rows), warnings+event.Warning
		if event.End != nil {
			require.Empty(t, event.End.Error)
			break
		}
		if event.Next != nil || event.Rows != nil {
			require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte("more")))
		}
	}
	require.Equal(t, limits.ConsoleResultBytes/valueBytes, rows)
	require.Contains(t, warnings, "the first 64 rows")
}
