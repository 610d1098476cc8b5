// Command restcases runs test cases of the REST API, each against a new server in this process.
package main

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/pflag"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/test/restcases"
)

func main() {
	asJSON := pflag.Bool("json", false, "print one JSON object a line for every case")
	pattern := pflag.String("run", "", "run only the cases whose names match this `REGEXP`")
	parallel := pflag.Int("parallel", restcases.DefaultParallel, "run `N` cases at once")
	pflag.Parse()
	names, err := regexp.Compile(*pattern)
	if err != nil || pflag.NArg() == 0 || *parallel < 1 {
		fmt.Fprintf(os.Stderr, "Usage: restcases [flags] FILE...\n%s", pflag.CommandLine.FlagUsages())
		os.Exit(2)
	}
	ctx := context.Background()
	results := restcases.Run(ctx, pflag.Args(), restcases.Options{Match: names.MatchString, Parallel: *parallel})
	failed, err := testcase.Report(ctx, os.Stdout, results, *asJSON)
	if err != nil {
		fmt.Fprintln(os.Stderr, "restcases:", err)
	}
	if err != nil || failed > 0 {
		os.Exit(1)
	}
}
