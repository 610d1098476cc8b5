package registry_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
)

func connect(t *testing.T, handler http.Handler, auth registry.Auth) (registry.Client, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := registry.Connect(server.URL, auth)
	require.NoError(t, err)
	return client, server
}

func avro(fields string) *registry.Schema {
	return &registry.Schema{Type: registry.Avro, Text: `{"type":"record","name":"R","fields":[` + fields + `]}`}
}

func TestClientsAgree(t *testing.T) {
	remote, _ := connect(t, registry.Handler(registry.NewMemory()), registry.Auth{})
	for name, client := range map[string]registry.Client{"memory": registry.NewMemory(), "remote": remote} {
		t.Run(name, func(t *testing.T) {
			const subject = "orders.eu-value"
			ctx := t.Context()
			register := func(subject string, schema *registry.Schema) int {
				id, err := client.Register(ctx, subject, schema)
				require.NoError(t, err)
				latest, err := client.Latest(ctx, subject)
				require.NoError(t, err)
				require.Equal(t, id, latest.ID)
				return id
			}
			_, err := client.Latest(ctx, subject)
			require.ErrorIs(t, err, registry.ErrNotFound)
			_, err = client.ByID(ctx, subject, 1)
			require.ErrorIs(t, err, registry.ErrNotFound)

			first := avro(`{"name":"a","type":"int"}`)
			require.NoError(t, client.Check(ctx, subject, first))
			require.Equal(t, 1, register(subject, first))
			require.Equal(t, 1, register("other", first))
			require.Equal(t, 2, register(subject, avro(`{"name":"a","type":"long"}`)))
			breaking := avro(`{"name":"b","type":"int"}`)
			require.ErrorIs(t, client.Check(ctx, subject, breaking), registry.ErrIncompatible)
			_, err = client.Register(ctx, subject, breaking)
			require.ErrorIs(t, err, registry.ErrIncompatible)
			_, err = client.Register(ctx, subject, avro(`{`))
			require.ErrorIs(t, err, registry.ErrInvalid)

			list := &registry.Schema{Type: registry.Avro, Text: `{"type":"array","items":"R"}`}
			list.References = []registry.Reference{{Name: "R", Subject: "other", Version: 1, Schema: first}}
			fetched, err := client.ByID(ctx, "", register("list", list))
			require.NoError(t, err)
			require.Equal(t, first.Text, fetched.References[0].Schema.Text)

			for range 2 {
				require.NoError(t, client.Delete(ctx, subject))
			}
			_, err = client.Latest(ctx, subject)
			require.ErrorIs(t, err, registry.ErrNotFound)
			require.Equal(t, 1, register(subject, first))
		})
	}
}

func TestCompatibility(t *testing.T) {
	for _, c := range []struct {
		typ        registry.Type
		text, from string
		to         string
		want       error
	}{
		{registry.Protobuf, `syntax = "proto3"; message M { int32 a = 1; }`, "int32", "int64", nil},
		{registry.Protobuf, `syntax = "proto3"; message M { int32 a = 1; }`, "int32", "string", registry.ErrIncompatible},
		{registry.JSON, `{"type":"object","properties":{"a":{"type":"integer"}}}`, "integer", "number", nil},
		{registry.JSON, `{"type":"object","properties":{"a":{"type":"integer"}}}`, "integer", "string", registry.ErrIncompatible},
	} {
		memory := registry.NewMemory()
		memory.Put("s", &registry.Schema{Type: c.typ, Text: c.text})
		require.ErrorIs(t, memory.Check(t.Context(), "s", &registry.Schema{Type: c.typ, Text: strings.Replace(c.text, c.from, c.to, 1)}), c.want)
	}
}

func TestOnlyTheRegistrysVerdictIsAnAnswer(t *testing.T) {
	for status, body := range map[int]string{
		http.StatusNotFound:            "<html>no such page</html>",
		http.StatusForbidden:           `{"error_code":40301,"message":"denied"}`,
		http.StatusInternalServerError: `{"error_code":50001,"message":"store error"}`,
		http.StatusOK:                  "<html>sign in</html>",
	} {
		client, _ := connect(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }), registry.Auth{})
		_, err := client.ByID(t.Context(), "", 1)
		require.ErrorIs(t, err, registry.ErrUnavailable, status)
	}
}

func TestASilentRegistryDoesNotOutlastTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, _ := connect(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	}), registry.Auth{})
	_, err := client.Latest(ctx, "s")
	require.ErrorIs(t, err, registry.ErrUnavailable)
}

func TestBasicAuthentication(t *testing.T) {
	memory := registry.NewMemory()
	id := memory.Put("s", avro(""))
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "reader" || password != "open:sesame" {
			http.Error(w, `{"error_code":401,"message":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		registry.Handler(memory).ServeHTTP(w, r)
	})
	client, server := connect(t, guarded, registry.Auth{User: "reader", Password: "open:sesame"})
	_, err := client.ByID(t.Context(), "", id)
	require.NoError(t, err)

	client, _ = connect(t, guarded, registry.Auth{User: "reader", Password: "wrong"})
	_, err = client.ByID(t.Context(), "", id)
	require.ErrorIs(t, err, registry.ErrUnavailable)

	client, err = registry.Connect(strings.Replace(server.URL, "//", "//reader:open%3Asesame@", 1), registry.Auth{})
	require.NoError(t, err)
	_, err = client.ByID(t.Context(), "", id)
	require.NoError(t, err)
	server.Close()
	_, err = client.Latest(t.Context(), "s")
	require.ErrorIs(t, err, registry.ErrUnavailable)
	require.NotContains(t, err.Error(), "sesame")
}
