package main

import (
	"fmt"
	"strings"
)

var chartColours = map[string]string{sluiceName: "#0b6fb8", streamsName: "#8a8f98", flinkName: "#e0a030"}

// chart draws events per CPU-second as an SVG image, with a bar for each engine on each workload.
func chart(rows []row) string {
	const width, left, longest, barHeight, gap = 800, 160, 500, 14, 12
	var most float64
	for _, row := range rows {
		for _, t := range row.engines {
			most = max(most, t.EventsPerCPU)
		}
	}
	var body strings.Builder
	fmt.Fprintf(&body, `<text x="%d" y="22" font-size="14" font-weight="bold">Events per CPU-second (more is better)</text>`+"\n", left)
	for i, name := range comparedEngines {
		fmt.Fprintf(&body, `<rect x="%d" y="34" width="12" height="12" fill="%s"/><text x="%d" y="44">%s</text>`+"\n",
			left+120*i, chartColours[name], left+120*i+18, name)
	}
	y := 62
	for _, row := range rows {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-8, y+len(row.engines)*barHeight/2+4, row.workload.Name)
		for _, t := range row.engines {
			label, length := thousands(t.EventsPerCPU), longest*t.EventsPerCPU/most
			if row.compares() && t.Engine == sluiceName {
				label += fmt.Sprintf(` <tspan font-weight="bold">%.1fx</tspan>`, row.lead(perCPU))
			}
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d" font-size="11">%s</text>`+"\n",
				left, y, length, barHeight-2, chartColours[t.Engine], left+length+5, y+barHeight-4, label)
			y += barHeight
		}
		y += gap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y, body.String())
}
