package plan

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/message"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ErrStale means that the catalog changed after the statement was compiled. Compile it again.
var ErrStale = errors.New("the catalog changed while the statement was being checked")

// Apply returns the catalog that follows a change. A nil catalog is empty, and a
// nil change changes nothing. The result shares entries with both inputs, so
// none of the three may be modified.
func Apply(catalog *pb.Catalog, change *pb.CatalogChange) (*pb.Catalog, error) {
	if change == nil {
		return catalog, nil
	}
	if change.GetBaseRevision() != catalog.GetRevision() {
		return nil, ErrStale
	}
	next := message.ShallowCopy(catalog)
	next.Sources = without(next.Sources, change.GetDropSources())
	next.Queries = without(next.Queries, change.GetDropQueries())
	next.Types = without(next.Types, change.GetDropTypes())
	next.Views = without(next.Views, change.GetDropViews())
	next.Functions = without(next.Functions, change.GetDropFunctions())
	next.Properties = without(next.Properties, nil)
	next.NextQueryNumber = max(next.NextQueryNumber, change.GetNextQueryNumber())
	next.WrittenTopics = writtenTopics(catalog, change)
	next.Revision++
	if step := change.GetScriptStep(); step != nil {
		done := slices.DeleteFunc(slices.Clone(next.Script), func(s *pb.ScriptStep) bool { return s.GetPending() != nil })
		next.Script = append(done, step)
	}
	for _, source := range change.GetPutSources() {
		next.Sources[source.GetName()] = source
	}
	for _, query := range change.GetPutQueries() {
		next.Queries[query.GetId()] = query
	}
	for _, view := range change.GetPutViews() {
		next.Views[view.GetName()] = view
	}
	for _, function := range change.GetPutFunctions() {
		next.Functions[function.GetName()] = function
	}
	next.Modules = modulesInUse(next, change.GetPutModules())
	maps.Copy(next.Types, change.GetPutTypes())
	maps.Copy(next.Properties, change.GetPutProperties())
	return next, nil
}

// without returns a copy of entries, never nil, that lacks the given names.
func without[V any](entries map[string]V, names []string) map[string]V {
	kept := make(map[string]V, len(entries)+1)
	maps.Copy(kept, entries)
	for _, name := range names {
		delete(kept, name)
	}
	return kept
}
