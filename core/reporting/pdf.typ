#let report = json(bytes(sys.inputs.document))
#let (ink, muted, rule) = (rgb("#1f2a24"), rgb("#66706a"), rgb("#d9ded9"))
#let (green, pale) = (rgb("#14503a"), rgb("#f0f5f1"))
#let small = text.with(size: 7.5pt, fill: muted)

#set document(title: report.title)
#set text(font: "DejaVu Sans", size: 8.5pt, fill: ink, lang: report.language)
#set par(leading: 0.6em)
#set block(spacing: 9pt)
#set list(spacing: 0.8em)
#set page(
  paper: report.paper,
  margin: (x: 16mm, top: 15mm, bottom: 18mm),
  footer: context small(grid(
    columns: (1fr, auto), column-gutter: 1em, report.footer, counter(page).display("1 / 1", both: true),
  )),
)
#show heading: set text(size: 13pt, fill: green)
#show heading: set block(above: 18pt, below: 7pt)

// A name without spaces may break anywhere, or it would run into the next column.
#show regex("[\\p{Latin}\\d_]{28,}"): word => word.text.clusters().join(sym.zws)
#show "\t": " " // or a tab would join its two words

#let caption(words) = if words != "" { block(above: 5pt, small(words)) }

// A title or a key figure shrinks to stay on one line. Ten digits always fit, and measuring is slow.
#let fitted(size, words) = if words.clusters().len() <= 10 { strong(text(size: size, words)) } else {
  layout(room => {
    let needed = measure(strong(text(size: size, words))).width
    let scale = if needed > room.width { 0.98 * (room.width / needed) } else { 1 }
    strong(text(size: size * scale, words))
  })
}

#let show-table(item) = {
  let count = item.header.len()
  let top = if item.groups.len() > 0 { 1 } else { 0 }
  set text(size: 8pt)
  table(
    columns: (1fr,) * item.text_columns + (auto,) * (count - item.text_columns),
    align: (x, _) => bottom + if x < item.text_columns { left } else { right },
    inset: (x: if count > 5 { 6pt } else { 9pt }, y: 4pt),
    stroke: (_, y) => (bottom: if y == top { 0.6pt + muted } else { 0.4pt + rule }),
    fill: (x, y) => if (y - top - 1, x) in item.highlighted { pale },
    table.header(
      ..item.groups.map(((label, span)) => table.cell(colspan: span, align: center, strong(label))),
      ..item.header.map(strong),
    ),
    ..for (y, row) in item.rows.enumerate() {
      row.enumerate().map(((x, cell)) => if (y, x) in item.highlighted { strong(cell) } else { cell })
    },
  )
  caption(item.caption)
}

#let show-block(item) = if item.kind == "Paragraph" {
  block(item.text)
} else if item.kind == "Notice" {
  block(
    width: 100%, inset: 6pt, fill: rgb("#fdf6e6"), stroke: (left: 2pt + rgb("#e69f00")),
    text(size: 8pt, item.text),
  )
} else if item.kind == "Bullets" {
  list(..item.items)
} else if item.kind == "Headlines" {
  grid(
    columns: (1fr,) * calc.min(item.items.len(), 4), gutter: 5pt, inset: 8pt, fill: pale,
    ..item.items.map(headline => stack(
      spacing: 6pt, small(headline.label), fitted(13pt, headline.value), small(headline.detail),
    )),
  )
} else if item.kind == "Table" {
  show-table(item)
} else if item.kind == "Picture" {
  block(breakable: false, {
    image(bytes(item.svg), format: "svg", width: 100%)
    caption(item.caption)
  })
} else if item.kind == "Details" {
  block(sticky: true, strong(item.summary))
  item.blocks.map(show-block).join()
}

#if report.logo != "" {
  align(right, layout(_ => {
    let logo = image.with(bytes(report.logo), format: "svg")
    if measure(logo(height: 18mm)).width > 70mm { logo(width: 70mm) } else { logo(height: 18mm) }
  }))
}
#block(width: 100%, inset: 16pt, fill: green, {
  set text(fill: white)
  stack(spacing: 10pt, fitted(22pt, report.title), text(size: 9.5pt, report.subtitle))
})

#for sections in report.pages {
  for section in sections {
    if section.heading != "" { heading(section.heading) }
    if section.subheading != "" { block(sticky: true, text(fill: muted, section.subheading)) }
    section.blocks.map(show-block).join()
  }
  pagebreak(weak: true)
}
