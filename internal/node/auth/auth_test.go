package auth

import (
	"encoding/base64"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func TestCredentialsNameTheirUser(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users")
	token, tokenHash := NewToken()
	passwordHash, err := HashPassword("open: sesame")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF# staff\r\n\r\napp\tWRITE  "+tokenHash+"\r"), 0o600))
	require.NoError(t, SetUser(path, "ops", Admin, passwordHash))
	users, err := OpenUsers(path, slog.Default())
	require.NoError(t, err)
	guard := &Guard{Users: users}
	admit := func(headers ...string) (Caller, error) { return guard.Admit(t.Context(), headers, Read) }
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

	for header, want := range map[string]Caller{
		"Bearer " + token: {"app", Write}, "bearer " + token: {"app", Write}, basic("app:" + token): {"app", Write}, basic("ops:open: sesame"): {"ops", Admin},
	} {
		for range 2 {
			caller, err := admit(header)
			require.NoError(t, err)
			require.Equal(t, want, caller)
		}
	}
	for _, headers := range [][]string{
		nil, {""}, {"Bearer"}, {token}, {"Bearer " + tokenHash}, {"Bearer " + token + "x"}, {"Basic ?"}, {"Bearer " + token, "Bearer " + token},
		{basic("ops:" + token)}, {basic("ops:")}, {basic("ops:" + passwordHash)}, {basic("app:open: sesame")}, {basic("stranger:open: sesame")},
	} {
		_, err := admit(headers...)
		require.Equal(t, codes.Unauthenticated, status.Code(err), headers)
	}

	require.NoError(t, RemoveUser(path, "ops"))
	require.Eventually(t, func() bool { _, err := admit(basic("ops:open: sesame")); return err != nil }, time.Minute, 50*time.Millisecond)
	_, err = admit("Bearer " + token)
	require.NoError(t, err)
}

func TestABadUsersFileIsRefusedWithoutBeingQuoted(t *testing.T) {
	_, hash := NewToken()
	for file, want := range map[string]string{
		"a read hunter2":                       "line 1: the hash",
		"a read sha256:00":                     "line 1: the hash",
		"\na hunter2":                          "line 2: expected",
		"a node " + hash:                       "the role must be",
		"a:hunter2 read " + hash:               "a name must be",
		strings.Repeat("a read "+hash+"\n", 2): "line 2: a is listed twice",
	} {
		_, err := parseUsers([]byte(file))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCallsPastALimitAreRefused(t *testing.T) {
	guard, nothing := &Guard{}, func() error { return nil }
	busy := guard.quotaOf("busy")
	busy.open.Store(limits.OpenCalls - 1)
	require.ErrorContains(t, busy.run(func() error { return busy.run(nothing) }), "under way")
	require.NoError(t, busy.run(nothing))

	busy.rate = rate.NewLimiter(rate.Every(time.Hour), 1)
	require.NoError(t, busy.run(nothing))
	require.Equal(t, codes.ResourceExhausted, status.Code(busy.run(nothing)))
	require.NoError(t, guard.quotaOf("other").run(nothing))
}

func TestAnUnlistedMethodIsRefusedToEveryone(t *testing.T) {
	err := (&Guard{Anonymous: Node}).intercept(nil, &admitted{ctx: t.Context()}, &grpc.StreamServerInfo{FullMethod: "/sluice.v1.SluiceService/New"}, nil)
	require.Equal(t, codes.PermissionDenied, status.Code(err))
}
