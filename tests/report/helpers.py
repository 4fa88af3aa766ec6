def visit(page, config, address=""):
    """Opens the report, and returns what went wrong or left the page."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda happened: faults.append(happened))
    page.goto((config.parent / "published" / "report.html").as_uri() + address)
    page.wait_for_selector("body[data-drawn=yes]")
    return faults
