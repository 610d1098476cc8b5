package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rest"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// requestTimeout bounds one request. Callers retry, so the client itself does not.
const requestTimeout = 5 * time.Second

// Auth holds the credentials for a registry. The zero value sends none.
type Auth struct {
	// User and Password are for HTTP basic authentication.
	User, Password string
	// CAFile is a PEM file that replaces the system's roots. CertFile and KeyFile identify the client.
	CAFile, CertFile, KeyFile string
}

type remote struct{ client schemaregistry.Client }

// Connect returns a client of the registry at urls, a comma-separated list. It sends no request.
func Connect(urls string, auth Auth) (Client, error) {
	var addresses []string
	for address := range strings.SplitSeq(urls, ",") {
		// The parser's error is left out because it would repeat a password.
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, errors.New("the schema registry's URL must look like http://host:8081 or https://host")
		}
		if u.User != nil && auth.User == "" {
			auth.User = u.User.Username()
			auth.Password, _ = u.User.Password()
		}
		u.User = nil
		addresses = append(addresses, u.String())
	}
	config := schemaregistry.NewConfig(strings.Join(addresses, ","))
	if auth.User != "" {
		config = schemaregistry.NewConfigWithBasicAuthentication(config.SchemaRegistryURL, auth.User, auth.Password)
	}
	config.SslCaLocation, config.SslCertificateLocation, config.SslKeyLocation = auth.CAFile, auth.CertFile, auth.KeyFile
	config.ConnectionTimeoutMs = int(requestTimeout.Milliseconds())
	config.RequestTimeoutMs = int(requestTimeout.Milliseconds())
	config.MaxRetries = 0
	client, err := schemaregistry.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("schema registry settings: %w", err)
	}
	return &remote{client}, nil
}

// call runs a request of the library, which takes no context, and classifies its error.
func call[T any](ctx context.Context, request func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := request()
		done <- result{value, classify(err)}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
}

// classify counts only the registry's own verdicts as answers: a proxy's 404 or a
// refused password says nothing about a schema, and must not make a record bad.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[*rest.Error](err); ok {
		switch {
		case reply.Code/100 == http.StatusNotFound:
			return ErrNotFound
		case reply.Code == http.StatusConflict || reply.Code/100 == http.StatusConflict:
			return fmt.Errorf("%w: %s", ErrIncompatible, reply.Message)
		case reply.Code == codeInvalidSchema:
			return fmt.Errorf("%w: %s", ErrInvalid, reply.Message)
		}
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func (r *remote) ByID(ctx context.Context, subject string, id int) (*Schema, error) {
	// A registry looks for the id in the subject alone, so a subject is sent only to name a context.
	if !strings.HasPrefix(subject, ":.") {
		subject = ""
	}
	info, err := call(ctx, func() (schemaregistry.SchemaInfo, error) { return r.client.GetBySubjectAndID(subject, id) })
	if err != nil {
		return nil, fmt.Errorf("schema id %d: %w", id, err)
	}
	return r.resolve(ctx, id, info, map[Reference]*Schema{})
}

func (r *remote) Latest(ctx context.Context, subject string) (*Schema, error) {
	latest, err := call(ctx, func() (schemaregistry.SchemaMetadata, error) {
		// The library would otherwise answer with the first version that it ever saw.
		if err := r.client.ClearLatestCaches(); err != nil {
			return schemaregistry.SchemaMetadata{}, err
		}
		return r.client.GetLatestSchemaMetadata(subject)
	})
	if err != nil {
		return nil, fmt.Errorf("subject %s: %w", subject, err)
	}
	return r.resolve(ctx, latest.ID, latest.SchemaInfo, map[Reference]*Schema{})
}

// resolve fetches what a schema refers to. An entry of fetched is nil while its own references are fetched.
func (r *remote) resolve(ctx context.Context, id int, info schemaregistry.SchemaInfo, fetched map[Reference]*Schema) (*Schema, error) {
	schema := &Schema{ID: id, Type: typeNamed(info.SchemaType), Text: info.Schema}
	for _, ref := range info.References {
		key := Reference{Subject: ref.Subject, Version: ref.Version}
		target, seen := fetched[key]
		switch {
		case seen && target == nil:
			return nil, fmt.Errorf("%w: %s refers to itself", ErrInvalid, ref.Name)
		case !seen && len(fetched) >= limits.SchemaReferences:
			return nil, fmt.Errorf("%w: it refers to more than %d others", ErrInvalid, limits.SchemaReferences)
		case !seen:
			fetched[key] = nil
			version, err := call(ctx, func() (schemaregistry.SchemaMetadata, error) {
				return r.client.GetSchemaMetadataIncludeDeleted(ref.Subject, ref.Version, true)
			})
			if err != nil {
				return nil, fmt.Errorf("reference %s: %w", ref.Name, err)
			}
			if target, err = r.resolve(ctx, version.ID, version.SchemaInfo, fetched); err != nil {
				return nil, err
			}
			fetched[key] = target
		}
		schema.References = append(schema.References, Reference{ref.Name, ref.Subject, ref.Version, target})
	}
	return schema, nil
}

func (s *Schema) info() schemaregistry.SchemaInfo {
	info := schemaregistry.SchemaInfo{Schema: s.Text, SchemaType: string(s.Type)}
	for _, ref := range s.References {
		if ref.Version != 0 {
			info.References = append(info.References, schemaregistry.Reference{Name: ref.Name, Subject: ref.Subject, Version: ref.Version})
		}
	}
	return info
}

func (r *remote) Register(ctx context.Context, subject string, schema *Schema) (int, error) {
	id, err := call(ctx, func() (int, error) {
		// Another process may have deleted the subject since the library cached this registration.
		if err := r.client.ClearCaches(); err != nil {
			return 0, err
		}
		return r.register(subject, schema)
	})
	if err != nil {
		return 0, fmt.Errorf("registering a schema under %s: %w", subject, err)
	}
	return id, nil
}

func (r *remote) register(subject string, schema *Schema) (int, error) {
	pinned, err := schema.pin(func(ref Reference) (int, error) {
		if _, err := r.register(ref.Subject, ref.Schema); err != nil {
			return 0, fmt.Errorf("reference %s: %w", ref.Name, err)
		}
		return r.client.GetVersion(ref.Subject, ref.Schema.info(), false)
	})
	if err != nil {
		return 0, err
	}
	// Looking first lets a worker run with credentials that may only read.
	if id, err := r.client.GetID(subject, pinned.info(), false); !errors.Is(classify(err), ErrNotFound) {
		return id, err
	}
	return r.client.Register(subject, pinned.info(), false)
}

func (r *remote) Check(ctx context.Context, subject string, schema *Schema) error {
	compatible, err := call(ctx, func() (bool, error) { return r.client.TestSubjectCompatibility(subject, schema.info()) })
	switch {
	case errors.Is(err, ErrNotFound), err == nil && compatible:
		return nil
	case err == nil:
		err = ErrIncompatible
	}
	return fmt.Errorf("the new schema of %s: %w", subject, err)
}

func (r *remote) Delete(ctx context.Context, subject string) error {
	_, err := call(ctx, func() ([]int, error) { return r.client.DeleteSubject(subject, false) })
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("deleting subject %s: %w", subject, err)
	}
	return nil
}
