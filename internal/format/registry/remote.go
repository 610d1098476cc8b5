package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// maxCached bounds the schemas that a client keeps.
const maxCached = 4096

type remote struct {
	*transport
	misses misses

	mu sync.Mutex
	// cached has the schemas that were fetched by id or GUID, which never change.
	cached map[cacheKey]*Schema
}

type cacheKey struct{ subject, path string }

// Connect returns a client of the registry at urls, a comma-separated list. It sends no request.
func Connect(urls string, auth Auth) (Client, error) {
	t, err := newTransport(urls, auth)
	if err != nil {
		return nil, err
	}
	return &remote{transport: t, misses: misses{bySubject: map[string]map[string]miss{}}, cached: map[cacheKey]*Schema{}}, nil
}

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

// contextOf returns the ":.name:" that starts a subject outside the default context, or else "".
func contextOf(subject string) string {
	if rest, qualified := strings.CutPrefix(subject, ":."); qualified {
		name, _, _ := strings.Cut(rest, ":")
		return ":." + name + ":"
	}
	return ""
}

func (r *remote) ByID(ctx context.Context, subject string, id int) (*Schema, error) {
	path := "/schemas/ids/" + strconv.Itoa(id)
	schema, err := r.fetch(ctx, cacheKey{subject, path}, func(reply *apiSchema) error {
		reply.ID, reply.Subject = id, subject
		// An id means another schema in each context, and the registry finds the context by the subject.
		if subject != "" {
			err := r.call(ctx, http.MethodGet, path+"?subject="+url.QueryEscape(subject), nil, reply)
			if !errors.Is(err, ErrNotFound) || contextOf(subject) != "" {
				return err
			}
		}
		// Some registries look in that subject alone, but a producer may name its subjects otherwise.
		return r.call(ctx, http.MethodGet, path, nil, reply)
	})
	if err != nil {
		return nil, fmt.Errorf("schema id %d: %w", id, err)
	}
	return schema, nil
}

func (r *remote) ByGUID(ctx context.Context, subject string, guid GUID) (*Schema, error) {
	path := "/schemas/guids/" + guid.String()
	schema, err := r.fetch(ctx, cacheKey{subject, path}, func(reply *apiSchema) error {
		return r.call(ctx, http.MethodGet, path, nil, reply)
	})
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", guid, err)
	}
	return schema, nil
}

// fetch returns a schema that a record names, from the cache or else through get.
func (r *remote) fetch(ctx context.Context, key cacheKey, get func(*apiSchema) error) (*Schema, error) {
	r.mu.Lock()
	schema := r.cached[key]
	r.mu.Unlock()
	if schema != nil {
		return schema, nil
	}
	var reply apiSchema
	err := get(&reply)
	if errors.Is(err, ErrNotFound) && !r.misses.add(key.subject, key.path, time.Now()) {
		r.avoid(int(r.preferred.Load())) // Another server may have it already.
		return nil, ErrNotFoundYet
	} else if err != nil {
		return nil, err
	}
	r.misses.forget(key.subject, key.path)
	if schema, err = r.resolve(ctx, reply, map[Reference]*Schema{}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.cached) >= maxCached {
		clear(r.cached)
	}
	r.cached[key] = schema
	return schema, nil
}

func (r *remote) Latest(ctx context.Context, subject string) (*Schema, error) {
	return r.version(ctx, subject, "latest", map[Reference]*Schema{})
}

func (r *remote) History(ctx context.Context, subject string) ([]*Schema, error) {
	var numbers []int
	if err := r.call(ctx, http.MethodGet, subjectPath(subject)+"/versions", nil, &numbers); err != nil && !errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("subject %s: %w", subject, err)
	}
	slices.Sort(numbers)
	var schemas []*Schema
	for _, number := range numbers {
		schema, err := r.version(ctx, subject, strconv.Itoa(number), map[Reference]*Schema{})
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, schema)
	}
	return schemas, nil
}

// version fetches a version of a subject. The name is a number or "latest", and may have a query.
func (r *remote) version(ctx context.Context, subject, name string, fetched map[Reference]*Schema) (*Schema, error) {
	reply := apiSchema{Subject: subject}
	if err := r.call(ctx, http.MethodGet, subjectPath(subject)+"/versions/"+name, nil, &reply); err != nil {
		return nil, fmt.Errorf("subject %s: %w", subject, err)
	}
	return r.resolve(ctx, reply, fetched)
}

// resolve fetches what a schema refers to. An entry of fetched is nil while its own references are fetched.
func (r *remote) resolve(ctx context.Context, reply apiSchema, fetched map[Reference]*Schema) (*Schema, error) {
	if reply.Text == "" {
		return nil, fmt.Errorf("%w: its reply holds no schema", ErrUnavailable)
	}
	schema := &Schema{ID: reply.ID, Type: typeNamed(string(reply.Type)), Text: reply.Text, Rules: reply.Rules}
	for _, ref := range reply.References {
		key := Reference{Subject: ref.Subject, Version: ref.Version}
		if contextOf(key.Subject) == "" {
			key.Subject = contextOf(reply.Subject) + key.Subject
		}
		target, seen := fetched[key]
		switch {
		case seen && target == nil:
			return nil, fmt.Errorf("%w: %s refers to itself", ErrInvalid, ref.Name)
		case !seen && len(fetched) >= limits.SchemaReferences:
			return nil, fmt.Errorf("%w: it refers to more than %d others", ErrInvalid, limits.SchemaReferences)
		case !seen:
			fetched[key] = nil
			var err error
			target, err = r.version(ctx, key.Subject, strconv.Itoa(key.Version)+"?deleted=true", fetched)
			if errors.Is(err, ErrNotFound) { // The schema itself was found.
				return nil, fmt.Errorf("%w: the registry lacks its reference %s, version %d of %s", ErrInvalid, ref.Name, key.Version, key.Subject)
			} else if err != nil {
				return nil, err
			}
			fetched[key] = target
		}
		schema.References = append(schema.References, Reference{ref.Name, ref.Subject, ref.Version, target})
	}
	return schema, nil
}

// post sends a schema, without the references that every registry knows.
func (r *remote) post(ctx context.Context, path string, schema *Schema, reply any) error {
	known := func(ref Reference) bool { return ref.Version == 0 }
	body := apiSchema{Type: schema.Type, Text: schema.Text, References: slices.DeleteFunc(slices.Clone(schema.References), known)}
	return r.call(ctx, http.MethodPost, path, body, reply)
}

func (r *remote) Find(ctx context.Context, subject string, schema *Schema) (int, error) {
	found, err := r.find(ctx, subject, schema)
	if err != nil {
		return 0, fmt.Errorf("subject %s: %w", subject, err)
	}
	return found.ID, nil
}

func (r *remote) find(ctx context.Context, subject string, schema *Schema) (found apiSchema, err error) {
	pinned, err := schema.pin(func(ref Reference) (int, error) {
		target, err := r.find(ctx, ref.Subject, ref.Schema)
		return target.Version, err
	})
	if err == nil {
		err = r.post(ctx, subjectPath(subject), &pinned, &found)
	}
	return found, err
}

func (r *remote) Register(ctx context.Context, subject string, schema *Schema) (int, error) {
	// Looking first lets a worker run with credentials that may only read.
	found, err := r.find(ctx, subject, schema)
	if errors.Is(err, ErrNotFound) {
		found, err = r.add(ctx, subject, schema)
	}
	if err == nil && found.ID == 0 {
		err = fmt.Errorf("%w: its reply holds no schema id", ErrUnavailable)
	}
	if err != nil {
		return 0, fmt.Errorf("registering a schema under %s: %w", subject, err)
	}
	return found.ID, nil
}

func (r *remote) add(ctx context.Context, subject string, schema *Schema) (added apiSchema, err error) {
	pinned, err := schema.pin(func(ref Reference) (int, error) {
		if _, err := r.Register(ctx, ref.Subject, ref.Schema); err != nil {
			return 0, err
		}
		target, err := r.find(ctx, ref.Subject, ref.Schema)
		return target.Version, err
	})
	if err == nil {
		err = r.post(ctx, subjectPath(subject)+"/versions", &pinned, &added)
	}
	return added, err
}

func (r *remote) Check(ctx context.Context, subject string, schema *Schema) error {
	var reply struct {
		Compatible bool `json:"is_compatible"`
	}
	err := r.post(ctx, "/compatibility"+subjectPath(subject)+"/versions", schema, &reply)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && reply.Compatible:
		return nil
	case err == nil:
		err = ErrIncompatible
	}
	return fmt.Errorf("the new schema of %s: %w", subject, err)
}

func (r *remote) Delete(ctx context.Context, subject string) error {
	err := r.call(ctx, http.MethodDelete, subjectPath(subject), nil, new([]int))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("deleting subject %s: %w", subject, err)
	}
	return nil
}
