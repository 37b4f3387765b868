"""What the bench prints, within 80 columns. Every cell is plain text, never markup."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from svmqp.bench.conclusions import Passage
from svmqp.bench.findings import HANDWRITING, Report
from svmqp.bench.layout import Layout, layout

FILES_AT_MOST = 20


def print_passage(passage: Passage) -> None:
    console = Console()
    console.print(Text(passage.title, style="bold"))
    grid = Table.grid(Column(style="cyan", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for term, text in passage.entries:
        grid.add_row(Text(term), Text(text))
    console.print(grid)
    if passage.notice:
        console.print(Text(passage.notice, style="yellow"), soft_wrap=True)
    console.print()


def print_report(report: Report) -> None:
    console = Console()
    console.print(Text(report.title, style="bold"))
    if report.rows:
        _print_table(console, layout(report))
    for note in report.notes:
        # Left for the terminal to wrap, so that an install command can be copied whole.
        console.print(Text(note), soft_wrap=True)
    if own := report.mistakes.get(HANDWRITING):
        console.print(Text(own.summary(HANDWRITING)))
        for mistake in own.found[:FILES_AT_MOST]:
            console.print(Text(f"  {mistake.name} read as {mistake.predicted}"), soft_wrap=True)
        if len(own.found) > FILES_AT_MOST:
            console.print(f"  and {len(own.found) - FILES_AT_MOST} more")
    console.print()


def _print_table(console: Console, table: Layout) -> None:
    cells = [line for group in table.groups for line in group.lines]
    widths = [
        max(len(line) for cell in column for line in cell.splitlines())
        for column in zip(table.headings, *cells, strict=True)
    ]
    # In a narrow window, let lines overflow: rich would cut the numbers short instead.
    console.width = max(console.width, sum(widths) + len(widths) - 1)

    # rich has no cell that spans columns, so each problem gets a grid of the same widths.
    def print_grid(lines: list[list[str]], style: str = "") -> None:
        columns = [
            Column(width=size, justify="right" if i else "left", vertical="bottom")
            for i, size in enumerate(widths)
        ]
        grid = Table.grid(*columns, padding=(0, 1))
        for line in lines:
            grid.add_row(*map(Text, line), style=style)
        console.print(grid)

    print_grid([table.headings], style="bold")
    for group in table.groups:
        if group.heading:
            console.print(Text(f"\n{group.heading}", style="cyan"), soft_wrap=True)
        print_grid(group.lines)
        for remark in group.remarks:
            console.print(Text(f"  {remark}", style="yellow"))
    console.print()
    console.print(Text(table.legend, style="dim"))
