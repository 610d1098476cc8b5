// Package settings fills a command's flags from the environment and from one file, and writes
// their reference. A flag that was given wins over the environment, and that over the file.
// Nothing here is safe to share while the flags are being set.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-sql/sluice/internal/base/suggest"
	"github.com/sluice-sql/sluice/internal/base/textfile"
)

const (
	fileFlag       = "config"
	variablePrefix = "SLUICE_"
	annotation     = "setting"
)

// Declare makes settings of the flags that are in the set now, and adds --config.
func Declare(flags *pflag.FlagSet) {
	flags.String(fileFlag, "", "read further settings from this properties `FILE`, whose keys are the flags' names")
	flags.VisitAll(func(flag *pflag.Flag) { _ = flags.SetAnnotation(flag.Name, annotation, []string{}) })
}

func declared(flags *pflag.FlagSet) (settings []*pflag.Flag) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if _, ok := flag.Annotations[annotation]; ok {
			settings = append(settings, flag)
		}
	})
	return settings
}

func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// names lists the settings of a command and of those under it.
func names(cmd *cobra.Command) (all []string) {
	for _, flag := range declared(cmd.LocalFlags()) {
		all = append(all, flag.Name)
	}
	for _, child := range cmd.Commands() {
		all = append(all, names(child)...)
	}
	return all
}

// Apply sets the flags that the command line left out. Settings of other commands are passed
// over, so that one file serves them all. Its errors quote no value of a text setting.
func Apply(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if flags.Lookup(fileFlag) == nil {
		return nil
	}
	known := names(cmd.Root())
	if err := checkVariables(known); err != nil {
		return err
	}
	err := fill(flags, func(name string) (source, value string) { return variable(name), os.Getenv(variable(name)) })
	path := flags.Lookup(fileFlag).Value.String()
	if err != nil || path == "" {
		return err
	}
	values, err := ReadProperties(path)
	if err != nil {
		return fmt.Errorf("--%s: %w", fileFlag, err)
	}
	known = slices.DeleteFunc(known, func(name string) bool { return name == fileFlag })
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, key) {
			return unknown(fmt.Sprintf("%s: there is no setting %q", path, key), key, known)
		}
	}
	return fill(flags, func(name string) (source, value string) { return path + ": " + name, values[name] })
}

// fill takes an empty value for none.
func fill(flags *pflag.FlagSet, lookUp func(name string) (source, value string)) error {
	for _, flag := range declared(flags) {
		if source, value := lookUp(flag.Name); value != "" && !flag.Changed {
			if strings.HasSuffix(flag.Value.Type(), "Slice") {
				value = strings.Join(strings.Fields(value), "")
			}
			if err := flags.Set(flag.Name, value); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	return nil
}

// checkVariables refuses only a near miss. Others share the prefix: Kubernetes sets SLUICE_PORT for a service named sluice.
func checkVariables(known []string) error {
	for _, entry := range os.Environ() {
		given, _, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(given, variablePrefix); ok {
			if nearest := suggest.Nearest(strings.ReplaceAll(name, "_", "-"), known); nearest != "" && variable(nearest) != given {
				return fmt.Errorf("the environment has %s, which is no setting: did you mean %s?", given, variable(nearest))
			}
		}
	}
	return nil
}

func unknown(message, name string, known []string) error {
	if hint := suggest.DidYouMean(name, known); hint != "" {
		message += ": " + hint
	}
	return errors.New(message)
}

// SuggestFlag is for cobra's SetFlagErrorFunc: it adds the nearest match to an unknown flag's error.
func SuggestFlag(cmd *cobra.Command, err error) error {
	missing, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	return unknown(err.Error(), "--"+missing.GetSpecifiedName(), known)
}

// ReadProperties reads a file as Kafka's Java clients do.
func ReadProperties(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := loaded.Map()
	for name, value := range values {
		values[name] = strings.TrimSpace(value)
	}
	return values, nil
}
