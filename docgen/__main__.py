from docgen.pages import REFERENCE, generated_pages

for name, text in generated_pages().items():
    (REFERENCE / name).write_text(text)
