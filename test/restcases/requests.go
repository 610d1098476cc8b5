package restcases

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// refusal is a reply with a status other than 200.
type refusal struct {
	status  int
	sql     string
	Message string
}

func (r *refusal) Error() string { return fmt.Sprintf("%s\nstatus %d: %s", r.sql, r.status, r.Message) }

// post sends SQL and decodes the reply. It calls started, unless that is nil, once the reply has begun.
func (s *sandbox) post(ctx context.Context, path, accept, sql string, started func() error, reply any) error {
	body := map[string]any{"ksql": sql, "streamsProperties": s.properties, "sessionVariables": s.variables}
	if path == "/query-stream" {
		body = map[string]any{"sql": sql, "properties": s.properties, "sessionVariables": s.variables}
	}
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.server.HTTPAddress+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", accept)
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refused := &refusal{status: response.StatusCode, sql: sql}
		if err := json.NewDecoder(response.Body).Decode(refused); err != nil {
			return fmt.Errorf("status %d with no error body: %w", response.StatusCode, err)
		}
		return refused
	}
	lines := bufio.NewReader(response.Body)
	if _, err := lines.Peek(1); err == nil && started != nil {
		if err := started(); err != nil {
			return err
		}
	}
	text, err := io.ReadAll(lines)
	if err == nil {
		err = testcase.DecodeStrictly(string(text), reply)
	}
	if err != nil {
		return fmt.Errorf("%s\n%w, in this reply:\n%s", sql, err, text)
	}
	return nil
}

const mediaV1 = "application/vnd.ksql.v1+json"

func (s *sandbox) query(ctx context.Context, sql string, started func() error) (elements []element, err error) {
	err = s.post(ctx, "/query", mediaV1, sql, started, &elements)
	return elements, err
}

func (s *sandbox) queryProtobuf(ctx context.Context, sql string) (elements []element, err error) {
	err = s.post(ctx, "/query-stream", "application/vnd.ksql.v1+protobuf", sql, nil, &elements)
	return elements, err
}

// parse leaves out what is malformed, for the server to refuse.
func (s *sandbox) parse(sql string) (statements []syntax.Statement) {
	for _, piece := range syntax.Split(sql).Statements {
		if statement, err := piece.Parse(s.variables); err == nil {
			statements = append(statements, statement)
		}
	}
	return statements
}

// execute sends statements to /ksql once the topics that they expect exist.
func (s *sandbox) execute(ctx context.Context, sql string) (entities []element, err error) {
	statements := s.parse(sql)
	for _, statement := range statements {
		if declared := testcase.DeclaredBy(statement); declared.Name != "" && declared.Partitions == 0 {
			if err := s.createTopic(ctx, declared.Name, testcase.DefaultPartitions); err != nil {
				return nil, err
			}
		}
	}
	if err := s.post(ctx, "/ksql", mediaV1, sql, nil, &entities); err != nil {
		return nil, err
	}
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *syntax.Set:
			if !statement.System {
				s.properties[statement.Name.Value] = statement.Value.Text
			}
		case *syntax.Unset:
			delete(s.properties, statement.Name.Value)
		case *syntax.Define:
			s.variables[strings.ToUpper(statement.Name.Value)] = statement.Value
		case *syntax.Undefine:
			delete(s.variables, strings.ToUpper(statement.Name.Value))
		case *syntax.CreateSource:
			s.learnLayout(ctx, statement.Name)
		case *syntax.AlterSource:
			s.learnLayout(ctx, statement.Name)
		}
	}
	return entities, nil
}

// learnLayout learns nothing of a source that a later statement of the same request has dropped.
func (s *sandbox) learnLayout(ctx context.Context, source syntax.Name) {
	described, _ := s.inspect(ctx, syntax.Format(&syntax.DescribeSource{Name: source}))
	for _, d := range described.GetSources().GetSources() {
		s.layouts[d.Source.Topic.Name] = d.Source.Topic
	}
}
