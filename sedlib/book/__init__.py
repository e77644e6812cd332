"""Making the book from its sources: in a checkout by ``make book``, and anywhere by ``sedlib book``."""
