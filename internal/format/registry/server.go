package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// The error codes of the registry's API. The first three digits are the HTTP status.
const (
	codeNoSubject     = 40401
	codeNoVersion     = 40402
	codeNoSchema      = 40403
	codeIncompatible  = 40901
	codeInvalidSchema = 42201
)

type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

type apiSchema struct {
	Subject    string      `json:"subject,omitempty"`
	Version    int         `json:"version,omitempty"`
	ID         int         `json:"id,omitempty"`
	Type       Type        `json:"schemaType,omitempty"`
	Text       string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
	Rules      RuleSet     `json:"ruleSet,omitzero"`
}

func describe(subject string, version int, s *Schema) apiSchema {
	return apiSchema{subject, version, s.ID, s.Type, s.Text, s.References, s.Rules}
}

// Handler serves m with the part of the Schema Registry API that serializers and deserializers use.
func Handler(m *Memory) http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) any{
		"GET /schemas/ids/{id}":                      m.serveID,
		"GET /schemas/types":                         func(*http.Request) any { return []Type{JSON, Protobuf, Avro} },
		"GET /config":                                func(*http.Request) any { return map[string]string{"compatibilityLevel": "BACKWARD"} },
		"GET /subjects":                              func(*http.Request) any { return append([]string{}, m.Subjects()...) },
		"GET /subjects/{subject}/versions":           m.serveVersions,
		"GET /subjects/{subject}/versions/{version}": m.serveVersion,
		"DELETE /subjects/{subject}":                 m.serveDelete,
		"POST /subjects/{subject}":                   m.posted(m.serveLookup),
		"POST /subjects/{subject}/versions":          m.posted(m.serveRegister),

		"POST /compatibility/subjects/{subject}/versions":        m.posted(m.serveCheck),
		"POST /compatibility/subjects/{subject}/versions/latest": m.posted(m.serveCheck),
		"/": func(*http.Request) any { return apiError{codeNoSchema, "no such resource"} },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, limits.SchemaBytes)
			reply := handle(r)
			w.Header().Set("Content-Type", mediaType)
			if failure, ok := reply.(apiError); ok {
				w.WriteHeader(failure.Code / 100)
			}
			_ = json.NewEncoder(w).Encode(reply) // It fails only if the client has gone.
		})
	}
	return mux
}

func (m *Memory) serveID(r *http.Request) any {
	id, _ := strconv.Atoi(r.PathValue("id")) // No schema has id 0.
	schema, err := m.ByID(r.Context(), "", id)
	if err != nil {
		return apiError{codeNoSchema, err.Error()}
	}
	return describe("", 0, schema)
}

func noSubject(subject string) apiError {
	return apiError{codeNoSubject, fmt.Sprintf("subject %s not found", subject)}
}

func (m *Memory) serveVersions(r *http.Request) any {
	var numbers []int
	for i := range m.Versions(r.PathValue("subject")) {
		numbers = append(numbers, i+1)
	}
	if numbers == nil {
		return noSubject(r.PathValue("subject"))
	}
	return numbers
}

func (m *Memory) serveVersion(r *http.Request) any {
	subject, name := r.PathValue("subject"), r.PathValue("version")
	versions := m.Versions(subject)
	if len(versions) == 0 {
		return noSubject(subject)
	}
	version, _ := strconv.Atoi(name)
	if name == "latest" || version == -1 {
		version = len(versions)
	}
	if version < 1 || version > len(versions) {
		return apiError{codeNoVersion, fmt.Sprintf("subject %s has no version %s", subject, name)}
	}
	return describe(subject, version, versions[version-1])
}

func (m *Memory) serveDelete(r *http.Request) any {
	versions := m.serveVersions(r)
	_ = m.Delete(r.Context(), r.PathValue("subject")) // It cannot fail.
	return versions
}

// posted reads the schema in a request's body and finds its references.
func (m *Memory) posted(handle func(*http.Request, *Schema) any) func(*http.Request) any {
	return func(r *http.Request) any {
		var body apiSchema
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return apiError{codeInvalidSchema, fmt.Sprintf("the request must be JSON of at most %d bytes: %v", limits.SchemaBytes, err)}
		}
		for i, ref := range body.References {
			versions := m.Versions(ref.Subject)
			if ref.Version < 1 || ref.Version > len(versions) {
				return apiError{codeInvalidSchema, fmt.Sprintf("reference %s: subject %s has no version %d", ref.Name, ref.Subject, ref.Version)}
			}
			body.References[i].Schema = versions[ref.Version-1]
		}
		return handle(r, &Schema{Type: typeNamed(string(body.Type)), Text: body.Text, References: body.References})
	}
}

func (m *Memory) serveLookup(r *http.Request, schema *Schema) any {
	subject := r.PathValue("subject")
	versions := m.Versions(subject)
	if i := slices.IndexFunc(versions, schema.same); i >= 0 {
		return describe(subject, i+1, versions[i])
	}
	return apiError{codeNoSchema, "schema not found"}
}

func (m *Memory) serveRegister(r *http.Request, schema *Schema) any {
	switch _, err := m.Register(r.Context(), r.PathValue("subject"), schema); {
	case errors.Is(err, ErrIncompatible):
		return apiError{codeIncompatible, err.Error()}
	case err != nil:
		return apiError{codeInvalidSchema, err.Error()}
	}
	return m.serveLookup(r, schema)
}

func (m *Memory) serveCheck(r *http.Request, schema *Schema) any {
	err := m.Check(r.Context(), r.PathValue("subject"), schema)
	if errors.Is(err, ErrInvalid) {
		return apiError{codeInvalidSchema, err.Error()}
	}
	return map[string]bool{"is_compatible": err == nil}
}
