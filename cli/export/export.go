// Package export writes a catalog as a SQL script that creates the same in an empty cluster.
package export

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// processingLog is the stream that every cluster makes for itself.
const processingLog = "KSQL_PROCESSING_LOG"

type script struct {
	strings.Builder
	catalog *pb.Catalog
	// written holds the sources whose statements are in the script.
	written map[string]bool
	// views has the query that the script has so far given each view.
	views map[string]string
	// functions has the same for functions, as whole statements.
	functions map[string]string
}

// Script returns the statements, each after those that it depends on. Equal catalogs give equal text.
func Script(catalog *pb.Catalog) (string, error) {
	s := &script{catalog: catalog, views: map[string]string{}, functions: map[string]string{}, written: map[string]bool{processingLog: true, deadletter.Stream: true}}
	for _, name := range sortedKeys(catalog.GetProperties()) {
		fmt.Fprintf(s, "ALTER SYSTEM %s = %s;\n\n", syntax.QuoteString(name), syntax.QuoteString(catalog.GetProperties()[name]))
	}
	for _, name := range sortedKeys(catalog.GetTypes()) {
		fmt.Fprintf(s, "CREATE TYPE %s AS %s;\n\n", syntax.QuoteName(name), types.FromProto(catalog.GetTypes()[name]))
	}
	for _, name := range sortedKeys(catalog.GetSources()) {
		if err := s.source(name); err != nil {
			return "", err
		}
	}
	owned := map[string]bool{}
	for _, source := range catalog.GetSources() {
		owned[source.GetQueryId()] = true
	}
	for _, id := range sortedKeys(catalog.GetQueries()) {
		if query := catalog.GetQueries()[id]; !owned[id] {
			s.statement(query.GetStatement(), query)
		}
	}
	for _, name := range sortedKeys(catalog.GetFunctions()) {
		s.define(plan.FunctionsNeeded(catalog, name))
	}
	for _, name := range sortedKeys(catalog.GetViews()) {
		// Reads has each view after those that it needs, and ends with the views.
		for _, needed := range append(plan.DescribeView(catalog, name).Reads, name) {
			s.view(catalog.GetViews()[needed])
		}
	}
	return s.String(), nil
}

// WriteModules writes the catalog's WebAssembly modules to a directory, under the names that Script uses.
func WriteModules(catalog *pb.Catalog, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, code := range catalog.GetModules() {
		if err := os.WriteFile(filepath.Join(dir, plan.ModuleFile(wasm.Hash(code))), code, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// define defines the functions that the script does not have in that form already.
func (s *script) define(functions []*pb.Function) {
	for _, function := range functions {
		if statement := plan.FunctionStatement(function); s.functions[function.Name] != statement {
			s.functions[function.Name] = statement
			s.WriteString(statement + "\n\n")
		}
	}
}

// view defines a view, which may be nil, unless the script has it so already.
func (s *script) view(view *pb.View) {
	if view != nil && s.views[view.Name] != view.Query {
		s.views[view.Name] = view.Query
		s.WriteString(plan.ViewStatement(view) + "\n\n")
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (s *script) source(name string) error {
	if s.written[name] {
		return nil
	}
	s.written[name] = true
	source := s.catalog.GetSources()[name]
	query, statement := s.catalog.GetQueries()[source.GetQueryId()], source.GetStatement()
	for _, input := range query.GetSources() {
		if err := s.source(input); err != nil {
			return err
		}
	}
	if query == nil {
		var err error
		if statement, err = withoutQuery(source); err != nil {
			return err
		}
	}
	s.statement(statement, query)
	return nil
}

// statement writes SQL under the functions, views and the session properties that its query, if any, started with.
func (s *script) statement(sql string, query *pb.Query) {
	s.define(query.GetFunctions())
	for _, view := range query.GetViews() {
		s.view(view)
	}
	properties := query.GetProperties()
	for _, name := range sortedKeys(properties) {
		fmt.Fprintf(s, "SET %s = %s;\n", syntax.QuoteString(name), syntax.QuoteString(properties[name]))
	}
	if query.GetPaused() {
		s.WriteString("-- This query was paused.\n")
	}
	if startsFromGroup(sql) {
		// Unlike the other ways to start, a group may have moved or expired by the time the script runs.
		fmt.Fprintf(s, "-- The group was at START_OFFSETS = %s.\n", syntax.QuoteString(plan.StartOffsets(query)))
	}
	s.WriteString(withStart(withStarAsBound(sql, query, s.catalog), query) + "\n")
	for _, name := range sortedKeys(properties) {
		fmt.Fprintf(s, "UNSET %s;\n", syntax.QuoteString(name))
	}
	s.WriteString("\n")
}

// withStart spells out the start of a table's query that reads its streams from their end with no
// setting of its own to say so, as those of 0.1.0 do. A new one would read them from their beginning.
func withStart(sql string, query *pb.Query) string {
	parsed, _ := syntax.Parse(sql, nil)
	create, ok := parsed.(*syntax.CreateSource)
	if !ok || create.Kind != syntax.Table || len(plan.SkippedStreams(query)) == 0 || query.GetProperties()["auto.offset.reset"] != "" {
		return sql
	}
	create.With = append(create.With, &syntax.Property{
		Name: syntax.Name{Value: "START_OFFSETS"}, Value: &syntax.Literal{Kind: syntax.StringLiteral, Text: "*:latest"},
	})
	return syntax.Format(create) + ";"
}

func startsFromGroup(sql string) bool {
	var with []*syntax.Property
	switch parsed, _ := syntax.Parse(sql, nil); s := parsed.(type) {
	case *syntax.CreateSource:
		with = s.With
	case *syntax.InsertSelect:
		with = s.With
	}
	return slices.ContainsFunc(with, func(p *syntax.Property) bool { return p.Name.Value == "START_GROUP" })
}

// withoutQuery returns a source's statement. If that has a query, which has been
// terminated and must not start again, it declares the same columns over the topic instead.
func withoutQuery(source *pb.Source) (string, error) {
	parsed, _ := syntax.Parse(source.GetStatement(), nil)
	create, ok := parsed.(*syntax.CreateSource)
	if !ok {
		return "", fmt.Errorf("the stored definition of %s is not a CREATE statement", source.GetName())
	}
	if create.As == nil {
		return source.GetStatement(), nil
	}
	topic := source.GetTopic()
	var columns, with []string
	for _, column := range source.GetColumns() {
		declaration := syntax.QuoteName(column.GetName()) + " " + types.FromProto(column.GetType()).String()
		serde := topic.GetValue()
		if column.GetRole() == pb.Column_ROLE_KEY {
			if serde = topic.GetKey(); source.GetTable() {
				declaration += " PRIMARY"
			}
			declaration += " KEY"
		}
		if serde.GetSchemaId() == 0 { // A schema that is named supplies the columns.
			columns = append(columns, declaration)
		}
	}
	for _, property := range create.With {
		if name := property.Name.Value; name != "PARTITIONS" && !plan.IsQueryProperty(name) {
			with = append(with, name+" = "+syntax.Format(property.Value))
		}
	}
	with = append(with, fmt.Sprintf("PARTITIONS = %d", topic.GetPartitions()))
	if window := topic.GetWindow(); window != nil {
		with = append(with, "WINDOW_TYPE = "+syntax.QuoteString(strings.TrimPrefix(window.GetKind().String(), "WINDOW_KIND_")))
		if window.GetKind() != pb.WindowKind_WINDOW_KIND_SESSION {
			with = append(with, "WINDOW_SIZE = "+syntax.QuoteString(syntax.FormatWindowLength(window.GetSizeMonths(), window.GetSizeMs())))
		}
		if window.GetTimeZone() != "" {
			with = append(with, "WINDOW_TIME_ZONE = "+syntax.QuoteString(window.GetTimeZone()))
		}
	}
	declared := ""
	if len(columns) > 0 {
		declared = " (" + strings.Join(columns, ", ") + ")"
	}
	return fmt.Sprintf("CREATE %s %s%s WITH (%s);", create.Kind, syntax.QuoteName(source.GetName()), declared, strings.Join(with, ", ")), nil
}
