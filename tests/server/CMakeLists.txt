tensorops_add_pytest(server_end_to_end .)
