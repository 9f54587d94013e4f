"""Find every place where a reply announces an answer. Each search takes time linear in the reply."""

from tracegym.eval.graders.enclosures import find_enclosures
from tracegym.eval.graders.form import Form
from tracegym.eval.graders.markup import LONGEST_ANSWER
from tracegym.eval.graders.phrases import after_lead, find_leads, is_a_phrase
from tracegym.eval.graders.stances import Statement


def find_statements(text: str, form: Form) -> list[Statement]:
    """In the order in which they were made. A statement's words end where the next one begins."""
    enclosures = find_enclosures(text, form)
    leads = [lead for lead in find_leads(text) if not any(each.start <= lead.start() < each.end for each in enclosures)]
    starts = [lead.start() for lead in leads if is_a_phrase(lead)] + [each.start for each in enclosures]

    found = list(enclosures)
    for lead in leads:
        limit = min([lead.end() + LONGEST_ANSWER, *(start for start in starts if start >= lead.end())])
        if statement := after_lead(text, lead, text[lead.end() : limit], form):
            found.append(statement)
    return sorted((each for each in found if each.words), key=lambda each: each.start)
