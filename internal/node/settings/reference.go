package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Reference returns a Markdown table of the settings of a command's subcommands.
func Reference(root *cobra.Command) string {
	commands := map[string][]string{}
	var rows []string
	for _, cmd := range root.Commands() {
		for _, flag := range declared(cmd.LocalFlags()) {
			row := describe(flag)
			if commands[row] = append(commands[row], cmd.Name()); len(commands[row]) == 1 {
				rows = append(rows, row)
			}
		}
	}
	slices.Sort(rows)
	var table strings.Builder
	table.WriteString("| Setting | Default | Meaning | Commands |\n|---|---|---|---|\n")
	for _, row := range rows {
		fmt.Fprintf(&table, "%s %s |\n", row, strings.Join(commands[row], ", "))
	}
	return table.String()
}

func describe(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	preset := strings.Trim(flag.DefValue, "[]")
	if meaning, stated, ok := strings.Cut(usage, " (default: "); ok {
		usage, preset = meaning, strings.TrimSuffix(stated, ")")
	} else if preset != "" {
		preset = "`" + preset + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s |", flag.Name, preset, strings.ToUpper(usage[:1])+usage[1:])
}
