package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/load"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/data/display"
)

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load STREAM FILE",
		Short: "Insert the rows of a CSV or JSON Lines file into a stream or table",
		Long: `Insert the rows of a CSV or JSON Lines file into a stream or table.

Fields go to columns by name. The whole file is checked before any row is sent, unless it is a
pipe. A FILE of - is standard input.`,
		Args: cobra.ExactArgs(2),
	}
	opts := load.Options{Warn: func(message string) { fmt.Fprintln(os.Stderr, "warning:", display.Printable(message)) }}
	flags := cmd.Flags()
	server := addClientFlags(flags)
	flags.StringVar(&opts.Format, "format", "", "`csv|json` (default: json if the file starts with an object)")
	flags.StringSliceVar(&opts.Columns, "columns", nil, "the `NAMES` of the fields, for CSV without a header")
	flags.Func("delimiter", "the `CHARACTER` between CSV fields, or tab (default: the header's)", func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if opts.Delimiter, _ = utf8.DecodeRuneInString(text); utf8.RuneCountInString(text) != 1 {
			return errors.New("expected one character")
		}
		return nil
	})
	flags.StringArrayVar(&opts.Nulls, "null", nil, "read this `TEXT` as NULL; may be repeated")
	flags.BoolVar(&opts.DecimalComma, "decimal-comma", false, "read 1.234,5 as 1234.5")
	flags.BoolVar(&opts.ThousandsComma, "thousands-comma", false, "read 1,234.5 as 1234.5")
	cmd.MarkFlagsMutuallyExclusive("decimal-comma", "thousands-comma")
	flags.StringVar(&opts.DatePattern, "date-format", "", "the `PATTERN` of dates, such as dd/MM/yyyy (default: ISO 8601)")
	flags.StringVar(&opts.TimestampPattern, "timestamp-format", "", "the `PATTERN` of timestamps, in UTC unless it has a zone (default: ISO 8601)")
	flags.BoolVar(&opts.IgnoreUnknown, "ignore-unknown", false, "skip the fields that have no column")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		target, file, ctx := args[0], os.Stdin, cmd.Context()
		if args[1] != "-" {
			if file, err = os.Open(args[1]); err != nil {
				return err
			}
			defer file.Close()
		}
		debug.SetGCPercent(800) // The heap is a few batches, and all that is in it soon dies.
		size := int64(-1)
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size, ctx = info.Size(), untilSignal(ctx) // A read from a pipe would not notice the context.
		}
		bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(30),
			progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
		opts.Progress = func(pass string) io.Writer {
			bar.Reset()
			bar.Describe(pass)
			return forgiving{bar}
		}
		written, err := load.Load(ctx, c, target, file, opts)
		_ = bar.Clear()
		rows := english.Plural(int(written), "row", "")
		if mistake, ok := errors.AsType[*load.LineError](err); ok {
			return fmt.Errorf("%s:%d: %w (loaded %s)", file.Name(), mistake.Line, mistake.Err, rows)
		} else if err != nil && written > 0 {
			fmt.Fprintf(os.Stderr, "Loaded %s, and perhaps some after them\n", rows)
		} else if err == nil {
			fmt.Printf("Loaded %s into %s\n", rows, display.Printable(target))
		}
		return err
	})
	return cmd
}

// forgiving keeps a progress bar's complaints, such as that the file has grown, from stopping the work.
type forgiving struct{ io.Writer }

func (f forgiving) Write(p []byte) (int, error) {
	_, _ = f.Writer.Write(p)
	return len(p), nil
}
